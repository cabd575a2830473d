"""The config keys of every task with a halting rule: (type, default, limits, meaning)."""

from adrnn_jax.halting.rules import RULES
from adrnn_jax.presets import Keys

# fmt: off
KEYS: Keys = {
    "halting.rule": (str, "act", RULES,
        "How each example decides to stop."),
    "halting.epsilon": (float, 0.01, "at least 0, under 1",
        "For `act`: an example halts once its scores add up to 1 − ε."),
    "halting.floor": (float, 0.5, "at least 0, under 1",
        "For `act`: scores under it count as zero."),
    "halting.head_features": (int, 2, "at least 1",
        "For `act` and `pondernet`: channels that the halting head pools."),
    "halting.initial_bias": (float, 0.0, None,
        "For `act` and `pondernet`: the head's bias before training."),
    "halting.steps": (int, 12, "at least 1",
        "For `fixed`: the number of steps."),

    "objective.ponder_weight": (float, 0.01, "at least 0",
        "In training from labels alone, the price of thinking, which is ACT's τ or PonderNet's β."),
    "objective.ponder_half_life": (int, 0, "at least 0",
        "The updates in which the ponder weight halves, once halting has started; 0 is never."),
    "objective.halting_warm_up": (int, 0, "at least 0",
        "In training from labels alone, the updates before halting starts."),
}
# fmt: on
