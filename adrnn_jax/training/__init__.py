"""What shapes a recurrent network's loss: objectives, and weight tying."""

from adrnn_jax.training.labels import anytime, final
from adrnn_jax.training.objective import Objective
from adrnn_jax.training.resting import resting
from adrnn_jax.training.taught import equilibrium, settling, stepwise

OBJECTIVES: dict[str, Objective] = {
    "final": final,
    "anytime": anytime,
    "resting": resting,
    "stepwise": stepwise,
    "settling": settling,
    "equilibrium": equilibrium,
}
"""The objectives, by `objective.name`. Each is an `Objective`."""
