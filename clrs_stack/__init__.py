"""Graph networks with a call stack, which learn recursive algorithms from their traces."""

import lazy_loader

# The names in `__init__.pyi` load on first use, so that the stack alone needs only JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
