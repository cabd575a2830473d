"""PathFinder's config keys."""

import functools

from adrnn_jax.base.keys import COUNT, NON_NEGATIVE, Bounds, Key, Keys, keys_of
from adrnn_jax.pathfinder.network import STEMS
from adrnn_jax.presets import with_defaults
from adrnn_jax.supervised.keys import LABEL_HEAD, with_side_loss

# fmt: off
SIDE_LOSS: Keys = {
    "tracing_pace": Key(float, 0.7, NON_NEGATIVE,
        "Paddles a step that the tracing loss asks for."),
    "early_negatives": Key(bool, False, None,
        "Whether a picture that is not connected has its label graded before it has been traced."),
}
KEYS: Keys = with_side_loss(SIDE_LOSS) | {
    "stem.name": Key(str, "conv", STEMS,
        "A learned stem, or the authors' fixed Gabor filters, which read one of `stem.layers`.",
        functools.partial(keys_of, given=("layers",))),
    **LABEL_HEAD | with_defaults(LABEL_HEAD, {"readout.features": 8}),
    "halting.max_steps": Key(int, 100, COUNT,
        "The cap in testing."),
    "objective.tracing_weight": Key(float, 0.3, NON_NEGATIVE,
        "Unless it is 0, the readout traces the paths, and this is the weight of that loss under "
        "`stepwise`, `settling` and `equilibrium`."),
    "train.pairs": Key(bool, False, None,
        "Whether each generated scene comes twice in a batch, once with each label."),
    "train.curriculum.N.canvas": Key(int, 300, Bounds(at_least=72),
        "The side of the stage's pictures, in pixels."),
    "train.curriculum.N.lengths": Key(list[int], (9,), Bounds(at_least=2),
        "Its path lengths, in paddles, each at most an eighth of the canvas."),
    "validation.length": Key(int, None, Bounds(at_least=2),
        "The path length to validate on. With None, it is just beyond training, and no test's."),
    "test.canvas": Key(int, 300, Bounds(at_least=72),
        "The side of the test pictures."),
    "test.lengths": Key(list[int], (9, 14, 18, 21, 24), Bounds(at_least=2),
        "The path length of each test set."),
}
# fmt: on
