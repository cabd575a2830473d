"""The config keys of every task: (type, default, limits, meaning)."""

from adrnn_jax.harness.config.optimizers import OPTIMIZERS, SCHEDULES
from adrnn_jax.harness.task import TASKS
from adrnn_jax.presets import Keys

SEED = f"at least 0, under {2**32}"

# fmt: off
KEYS: Keys = {
    "task": (str, "", TASKS,
        "What is learned."),
    "seed": (int, 0, SEED,
        "Seeds the first weights and every batch."),
    "precision": (str, "default", ("default", "high", "highest"),
        "Of float32 matrix products and convolutions on a GPU or a TPU. `default` is JAX's."),

    "train.steps": (int, 1000, "at least 1",
        "How many updates to make."),
    "train.batch_size": (int, 8, "at least 1",
        "Examples in an update, over all devices."),
    "train.data": (str, "", None,
        "A data set to train on, in place of the generator."),
    "train.held_out": (float, 0.0, "at least 0, under 1",
        "The share of `train.data` that is tested on and not trained on, if it has no test split."),
    "train.init_from": (str, "", None,
        "A model whose weights to start from."),
    "train.init_part": (str, "all", ("all", "all_but_rule", "cell"),
        "What is taken from it. With `all_but_rule` its halting rule may differ, and with `cell` "
        "its stem and its head too."),

    "optimizer.name": (str, "adamw", OPTIMIZERS,
        "The optimiser."),
    "optimizer.matrices": (str, "kernels", ("kernels", "all"),
        "What Muon takes for a matrix, leaving the rest to Adam: the weights whose names end in "
        "`kernel`, or all with two axes or more. A run stored without this key had `all`."),
    "optimizer.learning_rate": (float, 1e-3, "above 0",
        "The peak learning rate."),
    "optimizer.schedule": (str, "constant", SCHEDULES,
        "`linear` rises over the first 2% of the run, and then falls to zero."),
    "optimizer.weight_decay": (float, 0.0, "at least 0",
        "Decoupled weight decay."),
    "optimizer.clip_norm": (float, 0.0, "at least 0",
        "The largest norm of a gradient, or 0 for no clipping."),

    "test.seed": (int, 0, SEED,
        "Seeds the test sets."),

    "validation.times": (int, 0, "at least 0",
        "How often the model is scored on the validation sets, at even intervals over the run."),
    "validation.examples": (int, 128, "at least 1",
        "The most of each set that are scored."),
    "validation.keep": (str, "last", ("last", "best"),
        "Which model is the run's own, and is tested. The best is in `best/` either way."),
    "validation.target": (float, 0.0, "at least 0, at most 1",
        "Unless it is 0, the model holds if it halts on the right answer for this share of the "
        "validation examples, and the run ends by saying whether it did."),
    "validation.held": (bool, None, None,
        "Whether it did. The run writes this into its model."),

    "restarts.times": (int, 0, "at least 0",
        "How often the run may start again, with another seed, until a model holds."),
    "restarts.settings": (list[str], None, None,
        "What each restart changes, in turn: `KEY=VALUE`, with spaces between several. A key that "
        "you set by hand stands."),

    # None of these changes what is learned, so a resumed run may alter them.
    "run.log_every": (int, 50, "at least 1",
        "Updates between logged lines."),
    "run.save_every": (float, 60.0, "at least 0",
        "Seconds between checkpoints."),
    "run.accumulate": (int, 1, "at least 1",
        "Parts that each device splits its share of a batch into, to save memory."),
    "run.workers": (int, None, "at least 0",
        "Processes that make batches. With 0, one thread does. With None, it is 0 on a CPU, and "
        "beside an accelerator one for each core but the first, up to 12."),
}
# fmt: on
