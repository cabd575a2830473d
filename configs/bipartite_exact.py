"""A two-colouring of a graph, learned by the exact network.

python experiments/run.py --config=configs/bipartite_exact.py

`long` is the same, and made `stack-bipartite`.
"""

from ml_collections import ConfigDict

from clrs_stack.presets import COLOURINGS, recipe


def get_config(preset: str | None = None) -> ConfigDict:
    return recipe(preset, COLOURINGS | {"algorithm": "two_colouring"}, {"long": {}})
