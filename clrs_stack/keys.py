"""The config keys of the recursion task."""

import functools

from adrnn_jax.base.keys import COUNT, Bounds, Key, Keys, keys_of
from clrs_stack.algorithms import ALGORITHMS
from clrs_stack.data.families import EVERY_FAMILY
from clrs_stack.networks import NETWORKS

MOST_TRAINING_NODES = 256  # each step of a trace is padded to n² edges

# fmt: off
KEYS: Keys = {
    "algorithm": Key(str, "dfs", ALGORITHMS,
        "The algorithm whose traces are learned."),
    "model.name": Key(str, "exact", NETWORKS,
        "The exact network, or the paper's.", functools.partial(keys_of, given=("algorithm",))),

    "train.families": Key(list[str], ("paper_train",), EVERY_FAMILY,
        "The families of graphs or of rows, taken in turn."),
    "train.sizes": Key(list[int], (8,), Bounds(at_least=1, at_most=MOST_TRAINING_NODES),
        "Nodes in a graph. Each batch has one of these, at random."),
    "train.in_order": Key(bool, False, None,
        "Whether to take each size in turn instead, for an equal share of the run."),

    "validation.size": Key(int, None, COUNT,
        "Nodes in a validation graph. With None, twice the most in training, and no test's."),
    "test.metric": Key(str, "accuracy", ("accuracy", "node_accuracy"),
        "What ranks models, in validation and in reports: the graphs or the nodes that are right."),
    "test.families": Key(list[str], ("paper",), EVERY_FAMILY,
        "Each size is tested on each of these families."),
    "test.sizes": Key(list[int], (32,), COUNT,
        "Nodes in the graphs of each test set."),
    "test.examples": Key(list[int], (32,), COUNT,
        "Graphs in a test set, for each of `test.sizes`."),
    "test.clrs30": Key(bool, False, None,
        "Whether to add the test graphs of the CLRS-30 benchmark."),
}
# fmt: on
