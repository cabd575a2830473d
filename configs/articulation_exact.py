"""Articulation points, learned by the exact network.

python experiments/run.py --config=configs/articulation_exact.py

`long` is the same, and made `stack-articulation`.
"""

from ml_collections import ConfigDict

from clrs_stack.presets import LOW_LINKS, recipe


def get_config(preset: str | None = None) -> ConfigDict:
    return recipe(preset, LOW_LINKS | {"algorithm": "articulation"}, {"long": {}})
