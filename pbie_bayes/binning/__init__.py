"""LOO-CRPS binning (Toccaceli, arXiv:2603.22000), Venn bands and conformal sets."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
