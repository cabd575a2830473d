"""What shapes a recurrent network's loss: objectives, one a file, and weight tying."""

from adrnn_jax.training.anytime import anytime
from adrnn_jax.training.equilibrium import equilibrium
from adrnn_jax.training.final import final
from adrnn_jax.training.objective import Objective
from adrnn_jax.training.settling import settling
from adrnn_jax.training.stepwise import stepwise

OBJECTIVES: dict[str, Objective] = {
    "final": final,
    "anytime": anytime,
    "stepwise": stepwise,
    "settling": settling,
    "equilibrium": equilibrium,
}
"""The objectives, by `objective.name`. Each is an `Objective`."""
