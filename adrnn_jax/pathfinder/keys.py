"""PathFinder's config keys: (type, default, limits, meaning)."""

from adrnn_jax.pathfinder.network import STEMS
from adrnn_jax.presets import Keys, with_defaults
from adrnn_jax.supervised.keys import LABEL_HEAD

# fmt: off
KEYS: Keys = {
    "stem.name": (str, "conv", STEMS,
        "A learned stem, or the authors' fixed Gabor filters, which read one of `stem.layers`."),
    "stem.pool_size": (int, 2, (2, 3),
        "For `gabor`: the side of its max pool."),
    **LABEL_HEAD | with_defaults(LABEL_HEAD, {"readout.features": 8}),
    "halting.max_steps": (int, 100, "at least 1",
        "The cap in testing."),
    "objective.tracing_weight": (float, 0.3, "at least 0",
        "For `stepwise`, `settling` and `equilibrium`: the weight of the tracing loss."),
    "objective.tracing_pace": (float, 0.7, "at least 0",
        "Paddles a step that the tracing loss asks for."),
    "objective.early_negatives": (bool, False, None,
        "Whether a picture that is not connected has its label graded before it has been traced."),
    "train.pairs": (bool, False, None,
        "Whether each generated scene comes twice in a batch, once with each label."),
    "train.curriculum.N.canvas": (int, 300, "at least 72",
        "The side of the stage's pictures, in pixels."),
    "train.curriculum.N.lengths": (list[int], (9,), "at least 2",
        "Its path lengths, in paddles, each at most an eighth of the canvas."),
    "validation.length": (int, None, "at least 2",
        "The path length to validate on. With None, it is just beyond training, and no test's."),
    "test.canvas": (int, 300, "at least 72",
        "The side of the test pictures."),
    "test.lengths": (list[int], (9, 14, 18, 21, 24), "at least 2",
        "The path length of each test set."),
}
# fmt: on
