"""Users' graph files. `read_graph` gives one graph with its weights.

The other names in `__init__.pyi` serve `clrs_stack`, which builds its own graphs from the readers.
"""

import lazy_loader

# Names load on first use, so that a graph given in Python imports no reader.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
