"""Any closed form against any PyMC model. Nothing here knows of PBIE or of binning."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
