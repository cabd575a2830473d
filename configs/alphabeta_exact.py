"""The value of a game tree, by alpha-beta search, learned by the exact network.

python experiments/run.py --config=configs/alphabeta_exact.py

`long` is the same, and made `stack-alphabeta`.
"""

from ml_collections import ConfigDict

from clrs_stack.presets import GAMES, recipe


def get_config(preset: str | None = None) -> ConfigDict:
    return recipe(preset, GAMES | {"algorithm": "alpha_beta"}, {"long": {}})
