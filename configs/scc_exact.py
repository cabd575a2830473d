"""Strongly connected components, learned by the exact network.

python experiments/run.py --config=configs/scc_exact.py

`long` is the same, and made `stack-scc`.
"""

from ml_collections import ConfigDict

from clrs_stack.presets import LOW_LINKS, recipe


def get_config(preset: str | None = None) -> ConfigDict:
    return recipe(preset, LOW_LINKS | {"algorithm": "scc"}, {"long": {}})
