"""Closed-form Bayesian forecasts and conformal intervals, cross-checked against PyMC.

Names load on first use, so importing the package loads no scientific library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
