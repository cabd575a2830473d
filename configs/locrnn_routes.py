"""LocRNN with ACT on shortest routes in any grid.

python experiments/run.py --config=configs/locrnn_routes.py
"""

import functools

from adrnn_jax.presets import Presets
from adrnn_jax.routes.presets import recipe

MODEL: Presets = {
    "default": {"name": "LocRNN", "cell.name": "locrnn", "cell.features": 16},
}

get_config = functools.partial(recipe, MODEL)
