"""The config keys of the supervised task: (type, default, limits, meaning)."""

from adrnn_jax.cells import CELLS
from adrnn_jax.halting.rules import RULES
from adrnn_jax.presets import Keys
from adrnn_jax.supervised.heads import POOLS
from adrnn_jax.training import OBJECTIVES

# fmt: off
SHARED: Keys = {
    "name": (str, "Unnamed", None,
        "The model's name in tables."),
    "dtype": (str, "float32", ("float32", "bfloat16"),
        "What the cell computes in. Weights stay float32."),

    "cell.name": (str, "locrnn", CELLS,
        "The recurrent cell."),
    "cell.features": (int, 16, "at least 1",
        "Channels of the cell's state."),
    "state.spacing": (float, 0.0, "at least 0",
        "Unless it is 0, the state is rounded to multiples of it after every step."),
    "state.tolerance": (float, 0.0, "at least 0",
        "In a rounded state, a value that would move by no more than this stays as it was."),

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
    "halting.rest_tolerance": (float, 0.03, "at least 0",
        "For `rest`: the largest change of the output that counts as none."),
    "halting.rest_patience": (int, 2, "at least 1",
        "For `rest`: for how many steps in a row there must be none."),
    "halting.steps": (int, 12, "at least 1",
        "For `fixed`: the number of steps."),

    "objective.name": (str, "stepwise", OBJECTIVES,
        "How the cell and its rule are trained."),
    "objective.ponder_weight": (float, 0.01, "at least 0",
        "For `final` and `anytime`: the price of thinking, which is ACT's τ or PonderNet's β."),
    "objective.ponder_half_life": (int, 0, "at least 0",
        "For those two: the updates in which that price halves once halting starts; 0 is never."),
    "objective.halting_warm_up": (int, 0, "at least 0",
        "For `final` and `anytime`: the updates before halting starts. For `resting`: those before "
        "the cell runs on to rest."),
    "objective.schedule_limit": (float, 0.0, "at least 0, under 1",
        "The largest share of a run that the warm-up, or soft pooling, may take; 0 is no limit. In "
        "a shorter run both shrink, and the ponder weight's half-life with them."),
    "objective.halting_weight": (float, 0.2, "at least 0",
        "For `stepwise`, `settling` and `equilibrium`: the weight of the rule's supervised loss."),
    "objective.haste_weight": (float, 8.0, "at least 0",
        "In that loss, the price of halting too soon, against that of halting too late."),
    "objective.noise": (float, 0.0, "at least 0",
        "The deviation of noise on the state: as a window starts under `stepwise`, and before "
        "every step under `settling` and `resting`."),
    "objective.change_weight": (float, 0.3, "at least 0",
        "For `settling`: the price of the state's mean change in a step. For `resting`: that of "
        "any motion that is left at the end."),
    "objective.lost_weight": (float, 0.02, "at least 0",
        "For `settling`: the weight of an example that is already wrong as its window starts."),
    "objective.soft_pooling": (int, 0, "at least 0",
        "The updates over which the readout's pool hardens from a log-sum-exp into its maximum."),

    "test.examples": (int, 200, "at least 1",
        "Examples in each test set."),
}
# With a stem and a curriculum, which only the tasks on bits do without.
KEYS: Keys = SHARED | {
    "stem.layers": (list[list[int]], ((1, 3, 16),), "at least 1",
        "The layers that come before the cell, each as (stride, kernel size, features)."),
    "cell.kernel_size": (int, 3, "at least 1",
        "The side of the cell's kernels, which is odd."),
    "cell.norm": (str, "pixel", None,
        "What one mean and variance are taken over: a `pixel`, a `channel` or the `image`. "
        "The residual cells also take `none`."),
    "train.data_from": (float, 0.0, "at least 0, under 1",
        "The share of the run that is trained on generated examples before `train.data` is used."),
    "train.tie_turns": (bool, True, None,
        "Whether weights are tied across quarter turns of the picture."),
    "train.curriculum": (list[dict], (), None,
        "The stages of training, in order. N counts them from 0."),
    "train.curriculum.N.share": (float, 1.0, "above 0",
        "The stage's share of `train.steps`, against the other stages' shares."),
    "train.curriculum.N.unroll": (int, 4, "at least 1",
        "Steps of the cell that have a gradient."),
    "train.curriculum.N.burn_in": (int, 0, "at least 0",
        "The most steps that run before those without one. Under `final` and `anytime` all have "
        "one, and `burn_in` + `unroll` is the cap in training. Under `resting` they run after."),
}
LABEL_HEAD: Keys = {
    "readout.features": (int, 32, "at least 1",
        "With one label for the example: channels that the head pools."),
    "readout.pool": (str, "max", POOLS,
        "How it pools them over the positions."),
}

# Keys that exist only where another key has a certain value.
OPTIONS: dict[tuple[str, str], Keys] = {
    ("cell.name", "locrnn"): {
        "cell.interneurons": (bool, True, None,
            "Whether there is a second population, S."),
        "cell.interneuron_kernel_size": (int, None, "at least 0",
            "The side of the kernel into S. With None or 0, it is `cell.kernel_size`."),
    },
    ("cell.name", "hconvgru"): {
        "cell.norm_steps": (int, 12, "at least 1",
            "How many steps have norms of their own."),
        "cell.activation": (str, "relu", ("relu", "softplus"),
            "The cell's rectifier."),
    },
    ("cell.name", "relaxation"): {
        "cell.directional": (bool, False, None,
            "Whether it tells its four neighbours apart."),
    },
    ("cell.name", "transformer"): {
        "cell.heads": (int, 4, "at least 1",
            "Heads of the attention. It divides `cell.features`."),
        "cell.causal": (bool, False, None,
            "Whether a token attends only to itself and those before it."),
        "cell.dropout": (float, 0.0, "at least 0, under 1",
            "The rate of dropout in training."),
    },
    ("cell.name", "resnet"): {
        "cell.blocks": (int, 7, "at least 0",
            "Residual blocks, of four convolutions each."),
    },
}
# fmt: on
