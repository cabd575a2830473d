"""The config keys of every task."""

import functools

from adrnn_jax.base.keys import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    SEED,
    SHARE,
    Bounds,
    Key,
    Keys,
    keys_of,
)
from adrnn_jax.harness.config.optimizers import OPTIMIZERS, SCHEDULES
from adrnn_jax.harness.task import TASKS

# fmt: off
KEYS: Keys = {
    "task": Key(str, "", TASKS,
        "What is learned."),
    "seed": Key(int, 0, SEED,
        "Seeds the initial weights and every batch."),
    "precision": Key(str, "default", ("default", "high", "highest"),
        "Of float32 matrix products and convolutions on a GPU or a TPU. `default` is JAX's."),

    "train.steps": Key(int, 1000, COUNT,
        "How many updates to make."),
    "train.batch_size": Key(int, 8, COUNT,
        "Examples in an update, over all devices."),
    "train.data": Key(str, "", None,
        "A data set to train on, in place of the generator."),
    "train.held_out": Key(float, 0.0, SHARE,
        "The share of `train.data` that is held out of training."),
    "train.init_from": Key(str, "", None,
        "A model whose weights to start from."),
    "train.init_part": Key(str, "all", ("all", "all_but_rule", "cell"),
        "What is taken from it. With `all_but_rule` its halting rule may differ, and with `cell` "
        "its stem and its head too."),

    "optimizer.name": Key(str, "adamw", OPTIMIZERS,
        "The optimiser.", functools.partial(keys_of, given=("rate", "weight_decay"))),
    "optimizer.learning_rate": Key(float, 1e-3, POSITIVE,
        "The peak learning rate."),
    "optimizer.schedule": Key(str, "constant", SCHEDULES,
        "`linear` rises over the first 2% of the run, and then falls to zero. `step` rises with "
        "a time constant of 2.5% of the run, and falls to a tenth at 50% and again at 75%."),
    "optimizer.weight_decay": Key(float, 0.0, NON_NEGATIVE,
        "Decoupled weight decay."),
    "optimizer.clip_norm": Key(float, 0.0, NON_NEGATIVE,
        "The largest norm of a gradient, or 0 for no clipping."),

    "test.seed": Key(int, 0, SEED,
        "Seeds the generated test sets, and the samples of stored ones."),

    "validation.times": Key(int, 0, NON_NEGATIVE,
        "How often the model is scored on the validation sets, at even intervals over the run."),
    "validation.examples": Key(int, 128, COUNT,
        "The size of the sample of each set that is scored."),
    "validation.keep": Key(str, "last", ("last", "best"),
        "Which model is the run's own, and is tested. The best is in `best/` either way."),
    "validation.target": Key(float, 0.0, Bounds(at_least=0, at_most=1),
        "Unless it is 0, the share of the validation examples on which a model must halt with the "
        "right answer to pass validation."),
    "validation.label_noise": Key(float, 0.0, Bounds(at_least=0, under=0.5),
        "The share of labels that you expect to be wrong, at random. A model passes validation if "
        "it contradicts no more of them than that explains."),

    "restarts.times": Key(int, 0, NON_NEGATIVE,
        "How often the run may start again, with another seed, until a model passes validation."),
    "restarts.settings": Key(list[str], None, None,
        "What each restart changes, in turn: `KEY=VALUE`, with spaces between several. A key that "
        "you set by hand stands."),
    "restarts.refinements": Key(int, 0, NON_NEGATIVE,
        "How often in a run a model that fails validation may be trained further, on the training "
        "examples that it misses, in place of a restart."),
    "restarts.refining": Key(str, "", None,
        "What a refinement changes, written as one of `restarts.settings`."),
    "restarts.repeats": Key(int, 0, NON_NEGATIVE,
        "How often in a run an attempt that fits its training examples, and yet fails validation, "
        "may be made again with another seed, in place of a restart. It needs `restarts.times`."),
    "restarts.repeating": Key(str, "", None,
        "What such a repeat changes."),
    "restarts.refines": Key(bool, False, None,
        "Whether this attempt is a refinement of the last. The run sets it."),

    # None of these changes what is learned, so a resumed run may alter them.
    "run.log_every": Key(int, 50, COUNT,
        "Updates between logged lines."),
    "run.save_every": Key(float, 60.0, NON_NEGATIVE,
        "Seconds between checkpoints."),
    "run.accumulate": Key(int, 1, COUNT,
        "Parts that each device splits its share of a batch into, to save memory."),
    "run.workers": Key(int, None, NON_NEGATIVE,
        "Processes that make batches. With 0, one thread does. With None, it is 0 on a CPU, and "
        "beside an accelerator one for each core but the first, up to 12."),
}
# fmt: on
