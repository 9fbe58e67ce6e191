"""Scores of probability forecasts, `(y_true, y_prob)`, and of intervals, `(y_true, intervals)`.

Every one takes `sample_weight`. Names load on first use, so a score does not import the tables.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
