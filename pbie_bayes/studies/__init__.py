"""Seeded experiments: the published study of PBIE Pro, and the same study on your own models."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
