"""What the supervised tasks' presets have in common."""

from adrnn_jax.presets import Settings

# Where the recipes depart from the defaults of the cells and the rules, which are the papers'.
CELL_AND_RULE: Settings = {
    "cell.kernel_size": 3,
    "cell.norm": "pixel",
    "halting.floor": 0.5,
    "halting.initial_bias": 0.0,
}
VALIDATED: Settings = {"validation.times": 5, "validation.examples": 64, "train.held_out": 0.1}
MUON: Settings = {
    "optimizer.name": "muon",
    "optimizer.schedule": "linear",
    "optimizer.weight_decay": 0.01,
    "optimizer.clip_norm": 1.0,
}
SMOKE: Settings = {
    "cell.features": 4,
    "optimizer.name": "adamw",
    "train.steps": 6,
    "train.batch_size": 4,
    "test.examples": 6,
    "validation.times": 0,
}
LABELS_ONLY: Settings = {
    "halting.floor": 0.0,
    "halting.initial_bias": -3.0,
    "objective.name": "anytime",
    "objective.schedule_limit": 0.6,
}
PAPER: Settings = {
    "halting.head_features": 2,
    "halting.initial_bias": -5.0,
    "halting.floor": 0.0,
    "halting.steps": 12,
    "objective.name": "final",
    "objective.halting_warm_up": 60_000,
    "objective.schedule_limit": 0.8,
    "optimizer.name": "adamw",
    "optimizer.learning_rate": 1e-4,
    "optimizer.schedule": "constant",
    "optimizer.weight_decay": 0.0,
    "optimizer.clip_norm": 0.0,
    "train.tie_turns": False,
}
