"""Files to arrays and back. Names load on first use, so reading a matrix does not wait for xarray."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
