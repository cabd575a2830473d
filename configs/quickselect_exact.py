"""Quickselect of the median, learned by the exact network.

python experiments/run.py --config=configs/quickselect_exact.py

`long` is the same, and made `stack-quickselect`.
"""

from ml_collections import ConfigDict

from clrs_stack.presets import SORTS, recipe


def get_config(preset: str | None = None) -> ConfigDict:
    return recipe(preset, SORTS | {"algorithm": "quickselect"}, {"long": {}})
