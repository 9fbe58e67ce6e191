"""Results and fitted models on disk: versioned netCDF, written atomically, never pickle."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
