"""Closed form against posterior, the propositions P1-P3, and held-out calibration."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
