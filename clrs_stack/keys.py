"""The config keys of the recursion task: (type, default, limits, meaning)."""

from typing import Any

from clrs_stack.algorithms import ALGORITHMS
from clrs_stack.data.families import EVERY_FAMILY
from clrs_stack.networks import NETWORKS
from clrs_stack.networks.mpnn import VARIANTS

Keys = dict[str, tuple[Any, Any, Any, str]]

MOST_TRAINING_NODES = 256  # each step of a trace is padded to n² edges

# fmt: off
KEYS: Keys = {
    "algorithm": (str, "dfs", ALGORITHMS,
        "The algorithm whose traces are learned."),
    "model.name": (str, "exact", NETWORKS,
        "The exact network, or the paper's."),
    "model.features": (int, 32, "at least 1",
        "The width of a node's embedding."),

    "train.families": (list[str], ("paper_train",), EVERY_FAMILY,
        "The families of graphs or of rows, taken in turn."),
    "train.sizes": (list[int], (8,), f"at least 1, at most {MOST_TRAINING_NODES}",
        "Nodes in a graph. Each batch has one of these, at random."),
    "train.in_order": (bool, False, None,
        "Whether to take each size in turn instead, for an equal share of the run."),

    "test.families": (list[str], ("paper",), EVERY_FAMILY,
        "Each size is tested on each of these families."),
    "test.sizes": (list[int], (32,), "at least 1",
        "Nodes in the graphs of each test set."),
    "test.examples": (list[int], (32,), "at least 1",
        "Graphs in a test set, for each of `test.sizes`."),
    "test.clrs30": (bool, False, None,
        "Whether to add the test graphs of the CLRS-30 benchmark."),
}

# Keys that exist only where another key has a certain value.
OPTIONS: dict[tuple[str, str], Keys] = {
    ("model.name", "exact"): {
        "model.message_features": (int, 4, "at least 1",
            "The width of what an edge carries."),
        "model.slots": (int, 2, "at least 1",
            "Nodes in a frame of the stack, if the algorithm declares no frame."),
    },
    ("model.name", "mpnn"): {
        "model.stack": (str, "graph", VARIANTS,
            "One stack, one for each node, only the hint of its operation, or not even that."),
        "model.frame_features": (int, 64, "at least 1",
            "The width of a frame of the stack."),
        "model.teacher_forcing": (float, 0.5, "at least 0, at most 1",
            "The chance, at each step of a trace, of being given the true hints."),
        "model.position_gain": (float, 1.0, "at least 1",
            "Scales each node's position, so that near nodes differ from the start."),
        "model.painting": (bool, False, None,
            "Whether a node's new colour may depend on the new pointers."),
        "model.rounding": (bool, False, None,
            "Whether inference passes on each pointer's likeliest node, and not its chances."),
        "model.halting": (bool, False, None,
            "Whether the network learns when to stop, in place of taking 3 steps a node."),
    },
}
# fmt: on
