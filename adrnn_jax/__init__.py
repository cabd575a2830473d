"""Recurrent networks under Adaptive Computation Time. `__init__.pyi` lists the public names."""

import lazy_loader

# Names load on first use, so that `adrnn --help` does not wait for JAX, nor `act` for Flax.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
