import inspect
import itertools
import json
from pathlib import Path

import jax
import pytest
from flax import nnx

from adrnn_jax import ACT, CELLS, RULES, TASKS, HaltingRule
from adrnn_jax.cells import GRID_CELLS
from adrnn_jax.harness.config.loading import CONFIGS, load_config
from adrnn_jax.harness.config.schema import checked_task, declared_as, resolve, schema, stage_fields
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.task import task_class
from adrnn_jax.mazes.presets import recipe
from adrnn_jax.presets import flatten


def configured(spec, **flags):
    return load_config(spec, list(flags.items()))


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.py")), ids=lambda path: path.stem)
def test_our_configs_set_only_declared_keys(path):
    settings = flatten(load_config(str(path)).to_dict())
    names = {declared_as(name) for name in settings | dict(stage_fields(settings))}
    assert names == schema(settings).keys()


@pytest.mark.parametrize("table, choice", [(CELLS, "cell.name"), (RULES, "halting.rule")])
def test_a_parts_keys_have_the_defaults_of_its_class(table, choice):
    for name, part in table.items():
        section = resolve({"task": "mazes", choice.split(".")[0]: {choice.split(".")[1]: name}})
        arguments = inspect.signature(part.__init__).parameters
        for key, value in section[choice.split(".")[0]].items():
            if key not in ("name", "rule", "features", "steps_per_block"):
                assert arguments[key.removeprefix("rest_")].default == value


def test_the_defaults_of_act_are_the_papers():
    halting = resolve({"task": "parity"}).halting
    assert (halting.rule, halting.initial_bias, halting.floor) == ("act", -5, 0)


def test_a_key_that_nothing_reads_is_refused_from_a_file_and_dropped_from_a_recipe():
    assert "floor" not in resolve(recipe({"default": {"halting.rule": "rest"}})).halting
    replaced = {"default": {"halting.epsilon": 0.1}, "other": {"halting.rule": "rest"}}
    assert "epsilon" not in checked_task(recipe(replaced, "other")).config.halting
    with pytest.raises(UsageError, match=r"halting.epsilon: halting.rule=rest does not read it"):
        checked_task(recipe({"default": {"halting.rule": "rest", "halting.epsilon": 0.1}}))


def test_print_config_shows_every_layer_and_writes_nothing(adrnn, tmp_path):
    outcome = adrnn("train", "--config=locrnn_pf:long", "--config.seed", "3", "--print-config")
    config = json.loads(outcome.out)
    assert (config["seed"], config["train"]["steps"], config["run"]["log_every"]) == (3, 16_000, 50)
    assert (outcome.status, list(tmp_path.iterdir())) == (0, [])


@pytest.mark.parametrize(
    "key, text, expected",
    [
        ("train.curriculum.1.unroll", "9", [(0.7, (9,), 4, 40), (0.3, (15,), 9, 120)]),
        ("train.curriculum.0.sizes", "5,7", [(0.7, (5, 7), 4, 40), (0.3, (15,), 4, 120)]),
        ("train.curriculum", "{'sizes': (5,), 'unroll': 2}", [(1, (5,), 2, 0)]),
        ("train.curriculum", '[{"burn_in": 1}, {"share": 3}]', [(1, (9,), 4, 1), (3, (9,), 4, 0)]),
    ],
)
def test_the_curriculum_is_set_from_the_command_line(key, text, expected):
    stages = configured("locrnn_mazes", **{key: text}).train.curriculum
    assert [(s["share"], s["sizes"], s["unroll"], s["burn_in"]) for s in stages] == expected


@pytest.mark.parametrize(
    "key, text, expected",
    [
        ("train.steps", "1e3", 1000),
        ("train.tie_turns", "false", False),
        ("halting.floor", "0", 0.0),
        ("name", "007", "007"),
        ("test.sizes", "9", (9,)),
        ("test.styles", "wilson", ("wilson",)),
        ("test.styles", "[wilson, burrow]", ("wilson", "burrow")),
        ("test.styles", "('wilson',)", ("wilson",)),
        ("cell.interneuron_kernel_size", "5", 5),
    ],
)
def test_a_flag_takes_the_type_of_its_key(key, text, expected):
    assert repr(configured("locrnn_mazes", **{key: text})[key]) == repr(expected)


@pytest.mark.parametrize(
    "spec, flags, words",
    [
        ("locrnn_pf:paper", ["train.tie_turns=True"], ["train.tie_turns", "gabor"]),
        ("locrnn_pf", ["stem.name=gabor"], ["objective.tracing_weight", "gabor"]),
        ("locrnn_mazes", ["cell.features=6"], ["cell.features", "multiple of 4"]),
        ("locrnn_mazes", ["cell.interneurons=False", "cell.name=convgru"], ["cell.interneurons"]),
        ("resnet_mazes:paper", ["cell.name=locrnn"], ["norm", "pixel"]),
        ("locrnn_mazes", ["train.curriculum.2.unroll=3"], ["train.curriculum.2.unroll"]),
        ("locrnn_mazes", ["train.curriculum.0.unroll=0"], ["train.curriculum.0.unroll", "least 1"]),
        ("locrnn_mazes", ["train.curriculum={'size': 9}"], ["train.curriculum.0.size", "field"]),
        ("locrnn_mazes", ["train.curriculum.1.sizes=8"], ["train.curriculum", "odd"]),
        ("locrnn_mazes", ["stem.layers=1,3,16"], ["stem.layers", "lists"]),
        ("locrnn_mazes", ["test.styles=wilsen"], ["test.styles", "wilson"]),
        ("locrnn_mazes", ["train.tie_turns=2"], ["train.tie_turns"]),
        ("locrnn_mazes", ["train.batch_size=0"], ["train.batch_size"]),
        (
            "locrnn_mazes",
            ["objective.ponder_weight=0.1"],
            ["stepwise does", "final or anytime"],
        ),
        ("locrnn_mazes", ["halting.steps=100"], ["halting.rule=act does not read", "fixed"]),
        ("locrnn_arrays", ["cell.kernel_size=3"], ["cell.name=latch does not read"]),
        ("locrnn_arrays", ["optimizer.matrices=all"], ["soap does not read", "muon"]),
        ("locrnn_pf:labels_only", ["objective.tracing_pace=1"], ["anytime does not read"]),
        ("locrnn_pf", ["stem.pool_size=3"], ["stem.name=conv does not read"]),
        ("stack_lines", ["model.name=lstm", "model.noise=0.1"], ["lstm does not read"]),
        ("dfs_exact", ["model.stack=node"], ["model.stack"]),
        ("dfs_exact", ["test.sizes=8"], ["test.examples", "test.sizes"]),
        ("dfs_exact", ["task=mazes"], ["test.examples"]),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(adrnn, tmp_path, spec, flags, words):
    adrnn("train", f"--config={spec}", *(f"--config.{flag}" for flag in flags)).refused(*words)
    assert not list(tmp_path.iterdir())


SWAPS = [
    *itertools.product(["locrnn_mazes:smoke"], ["cell.name"], sorted({*GRID_CELLS} - {"exchange"})),
    ("prefix_sums:smoke", "cell.name", "transformer"),
    ("contractive_pf:smoke", "cell.name", "locrnn"),
    ("locrnn_pf:paper", "cell.name", "convgru"),
    ("dfs_exact:smoke", "model.name", "mpnn"),
    ("dfs_stack:smoke", "model.name", "exact"),
]


@pytest.mark.parametrize("spec, key, name", SWAPS)
def test_another_network_leaves_the_first_ones_keys_behind(spec, key, name):
    task = checked_task(configured(spec, **{key: name}))
    model = nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))
    assert jax.eval_shape(task.loss, model, task.batch(0, range(2), None), 0)[0].shape == ()


def test_a_key_that_the_cell_lacks_is_refused_from_python_too():
    config = load_config("locrnn_mazes:smoke")
    config.cell.name = "convgru"
    with pytest.raises(UsageError, match="interneuron"):
        checked_task(config)


def test_a_rule_without_a_loss_is_refused(monkeypatch):
    class Untaught(HaltingRule):
        def __init__(self, cell):
            self.cell = cell

        def score(self, before, after, memory, mask):
            return after.mean((1, 2, 3)), memory

    monkeypatch.setitem(RULES, "untaught", Untaught)
    with pytest.raises(UsageError, match="supervised_loss"):
        checked_task(configured("locrnn_mazes:smoke", **{"halting.rule": "untaught"}))


def test_a_file_may_add_keys_and_references_and_is_told_of_a_slip(tmp_path, caplog):
    (path := Path(tmp_path, "mine.py")).write_text(
        "from adrnn_jax.mazes.presets import recipe\n"
        "def get_config():\n"
        "    config = recipe({'default': {'notes.width': 3, 'train.step': 5}}, 'smoke')\n"
        "    config.validation.examples = config.train.get_ref('steps') // 2\n"
        "    return config\n"
    )
    config = checked_task(configured(str(path), **{"notes.width": "4", "train.steps": "50"})).config
    assert (config.notes.width, config.validation.examples) == (4, 25)
    assert caplog.messages == ["train.step is not a declared key; did you mean train.steps?"]
    with pytest.raises(UsageError, match="like 3"):
        configured(str(path), **{"notes.width": "wide"})


def test_a_key_is_declared_once_for_its_task():
    from adrnn_jax.harness.config.keys import KEYS

    for name in ("pathfinder", "mazes", "recursion"):
        assert not KEYS.keys() & task_class(name).config_keys.keys()


def test_a_class_that_is_no_task_is_refused(monkeypatch):
    monkeypatch.setitem(TASKS, "bare", object)
    with pytest.raises(UsageError, match=r"inherit from adrnn_jax\.Task"):
        resolve({"task": "bare"})


class Wrapped(ACT):
    def __init__(self, cell, pace: int = 1, **options):
        super().__init__(cell, **options)
        self.pace = pace


class Configured(ACT):
    @classmethod
    def from_config(cls, cell, halting, rngs):
        rule = super().from_config(cell, halting, rngs)
        rule.pace = halting.rest_patience
        return rule


@pytest.mark.parametrize("rule, key", [(Wrapped, "pace"), (Configured, "rest_patience")])
def test_a_subclass_of_a_rule_gets_its_own_keys_and_its_bases(monkeypatch, rule, key):
    monkeypatch.setitem(RULES, "mine", rule)
    flags = {"halting.rule": "mine", "halting.epsilon": "0.2", f"halting.{key}": "7"}
    task = checked_task(configured("locrnn_mazes:smoke", **flags))
    layer = nnx.eval_shape(lambda: task.build(nnx.Rngs(0))).layer
    assert (layer.pace, layer.epsilon, layer.floor) == (7, 0.2, 0.8)
