"""Networks with a call stack, one a file, and the table of them."""

from collections.abc import Callable
from typing import Any

from clrs_stack.networks.exact import ExactNetwork
from clrs_stack.networks.mpnn import StackNetwork

# Called as NETWORKS[name](algorithm, **options, rngs=rngs).
NETWORKS: dict[str, Callable[..., Any]] = {"exact": ExactNetwork, "mpnn": StackNetwork}
