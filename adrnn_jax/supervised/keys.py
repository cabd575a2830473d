"""The config keys that the supervised tasks share."""

from collections.abc import Callable

from adrnn_jax.base.keys import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    SHARE,
    Key,
    Keys,
    arguments_of,
    keys_of,
    parameters_of,
)
from adrnn_jax.cells import CELLS
from adrnn_jax.halting.rules import RULES
from adrnn_jax.halting.rules.base import HaltingRule
from adrnn_jax.supervised.heads import POOLS
from adrnn_jax.training import OBJECTIVES, objective_keys, options_class
from adrnn_jax.training.labels import PonderOptions
from adrnn_jax.training.objective import Objective
from adrnn_jax.training.resting import RestingOptions


def names_its_input(cell: Callable) -> bool:
    """Whether it takes the width of its input as `in_features`, and not as its first argument."""
    return "in_features" in arguments_of(cell)


def cell_keys(cell: Callable) -> Keys | None:
    width = "in_features" if names_its_input(cell) else parameters_of(cell)[0].name
    return keys_of(cell, given=(width, "features"))


def rule_keys(rule: type[HaltingRule]) -> Keys:
    """One with a `from_config` of its own may read any rule's."""
    reads_any = rule.from_config.__qualname__ != HaltingRule.from_config.__qualname__
    rules = [*reversed(RULES.values()), rule] if reads_any else [rule]
    return {name: key for one in rules for name, key in one.config_keys().items()}


# fmt: off
SHARED: Keys = {
    "name": Key(str, "Unnamed", None,
        "The model's name in tables."),
    "dtype": Key(str, "float32", ("float32", "bfloat16"),
        "What the cell computes in. Weights stay float32."),

    "cell.name": Key(str, "locrnn", CELLS,
        "The recurrent cell.", cell_keys),
    "cell.features": Key(int, 16, COUNT,
        "Channels of the cell's state."),
    "state.spacing": Key(float, 0.0, NON_NEGATIVE,
        "Unless it is 0, the state is rounded to multiples of it after every step."),
    "state.tolerance": Key(float, 0.0, NON_NEGATIVE,
        "In a rounded state, a value that would move by no more than this stays as it was."),

    "halting.rule": Key(str, "act", RULES,
        "How each example decides to stop.", rule_keys),

    "objective.name": Key(str, "stepwise", OBJECTIVES,
        "How the cell and its rule are trained.", objective_keys),
    "objective.schedule_limit": Key(float, 0.0, SHARE,
        "The largest share of a run that the warm-up, or soft pooling, may take; 0 is no limit. In "
        "a shorter run both shrink, and the ponder weight's half-life with them."),
    "objective.soft_pooling": Key(int, 0, NON_NEGATIVE,
        "The updates over which the readout's pool hardens from a log-sum-exp into its maximum."),

    "test.examples": Key(int, 200, COUNT,
        "Examples in each generated test set, and in the sample of a stored one."),
}
# With a stem and a curriculum, which only the tasks on bits do without.
KEYS: Keys = SHARED | {
    "stem.layers": Key(list[list[int]], ((1, 3, 16),), COUNT,
        "The layers that come before the cell, each as (stride, kernel size, features)."),
    "train.data_from": Key(float, 0.0, SHARE,
        "The share of the run that is trained on generated examples before `train.data` is used."),
    "train.tie_turns": Key(bool, True, None,
        "Whether weights are tied across quarter turns of the picture."),
    "train.curriculum": Key(list[dict], (), None,
        "The stages of training, in order. N counts them from 0."),
    "train.curriculum.N.share": Key(float, 1.0, POSITIVE,
        "The stage's share of `train.steps`, relative to the other stages' shares."),
    "train.curriculum.N.unroll": Key(int, 4, COUNT,
        "The length of the training window: the steps of the cell that have a gradient."),
    "train.curriculum.N.burn_in": Key(int, 0, NON_NEGATIVE,
        "Maximum number of steps outside the training window. They run before it, without "
        "gradient; under `final`, `anytime` and `truncated` with gradient, and under `resting` "
        "after it."),
}
LABEL_HEAD: Keys = {
    "readout.features": Key(int, 32, COUNT,
        "With one label for the example: channels that the head pools."),
    "readout.pool": Key(str, "max", POOLS,
        "How it pools them over the positions."),
}
# fmt: on


def with_side_loss(options: Keys) -> Keys:
    """`objective.name`, with a task's own options under each objective that grades single steps."""

    def keys(objective: Objective) -> Keys | None:
        graded = not issubclass(options_class(objective) or object, (PonderOptions, RestingOptions))
        return (objective_keys(objective) or {}) | (options if graded else {})

    return {"objective.name": SHARED["objective.name"]._replace(options=keys)}
