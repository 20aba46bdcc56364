"""Random graphs, each driven by one density and with exactly round(density p(p - 1)/2) edges."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
