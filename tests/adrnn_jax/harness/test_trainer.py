import json
import shutil
from pathlib import Path

import filelock
import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_array_equal
from runs import OFTEN, STUDENT, assert_same_run, saved_steps, weights

import adrnn_jax
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.store import checkpoints, models
from adrnn_jax.harness.store.logs import read_metrics


def test_a_run_learns_and_fills_its_workdir(train, tmp_path):
    assert "42.86%" in train("run", "--config.optimizer.learning_rate=0.15").out
    lines = read_metrics(tmp_path / "run")
    assert [line["step"] for line in lines] == [*range(3, 40, 3), 40]
    assert lines[-1]["loss"] < lines[0]["loss"] / 2
    both = {"config.json", "model", "metrics.jsonl"}
    for folder, own in [
        ("run", {"attempts", "data.json", "kept.json", "results.json", "report.html"}),
        ("run/attempts/0", {"checkpoints", "events.out"}),
    ]:
        assert {x.name.split(".tfevents")[0] for x in Path(folder).glob("[!.]*")} == both | own


@pytest.mark.parametrize(
    "flag, words",
    [
        ("--config.train.stesp=3", ["train.stesp", "train.steps"]),
        ("--config.train.steps=-1", ["train.steps", "at least 1"]),
        ("--config.train.steps=many", ["train.steps", "many"]),
        ("--config.optimizer.learning_rate=nan", ["learning_rate"]),
        ("--config.cell.kernel_size=4", ["kernel", "odd"]),
        ("--config.cell.norm=batch", ["norm", "pixel"]),
        ("--config.halting.rule=never", ["halting.rule", "pondernet"]),
        ("--config.test.lengths=(500,)", ["test.lengths"]),
        ("--config.train.curriculum=[1]", ["train.curriculum"]),
        ("--config.run.accumulate=3", ["batch_size", "multiple"]),
        ("--config.train.data=absent", ["absent"]),
        ("--config.train.init_from=locrnn-mazes", ["weights.npz", "fit"]),
        ("--config.train.init_part=cell --config.train.init_from=stack-dfs", ["no cell"]),
        ("--config.train.init_part=cell --config.train.init_from=locrnn-mazes", ["cell.*"]),
        ("--config=locrnn_pf:brief", ["brief", "smoke"]),
        ("--config=nothing", ["nothing", "locrnn_pf"]),
        ("--process=1", ["--coordinator"]),
        ("--coordinator=localhost", ["--coordinator", "port"]),
        ("--workdir=ftp://host/run", ["ftp://", "not supported"]),
        ("--config.train.data=hdfs://host/set", ["hdfs://", "not supported"]),
        ("--speed=9", ["--speed"]),
    ],
)
def test_a_mistake_gets_one_line_before_anything_is_written(adrnn, tmp_path, flag, words):
    adrnn("train", "--config=locrnn_pf:smoke", *flag.split()).refused(*words)
    assert not list(tmp_path.iterdir())


def test_a_workdir_is_not_taken_from_another_run_or_a_user(train, tmp_path):
    train("run")
    before = weights("run")
    train("run", "--config.seed=1").refused("seed=0")
    train("run", "--config.train.steps=5").refused("already at step 40")
    with filelock.FileLock(tmp_path / "run/.lock"):
        train("run", "--config.train.steps=41").refused("another run")
    assert_array_equal(weights("run"), before)
    train("run/model").refused("other files")


def test_raising_the_steps_continues_a_finished_run(train):
    train("whole")
    train("parts", "--config.train.steps=21")
    train("parts")
    assert_same_run("parts", "whole")


def test_a_non_finite_loss_keeps_the_last_good_checkpoint(train):
    outcome = train("run", OFTEN, "--config.run.poison=4")
    assert (outcome.status, saved_steps("run")) == (1, [3, 4])
    assert "not finite at step 5; the checkpoint of step 4 is kept" in outcome.err
    assert np.isfinite(weights("run")).all()
    assert "no checkpoint was saved" in train("early", "--config.run.poison=4").err


def test_a_finished_run_without_its_checkpoints_is_kept(train):
    train("whole")
    shutil.copytree("whole", "run", ignore=shutil.ignore_patterns("checkpoints"))
    assert train("run").status == 0
    train("run", "--config.train.steps=41").refused("no checkpoint", "init_from=run")
    assert_same_run("run", "whole")


def test_a_run_resumes_after_its_first_model_has_moved(train):
    train("first", "--config.train.steps=3")
    train("whole", "--config.train.init_from=first")
    for name in ("same", "renamed"):
        train(name, "--config.train.init_from=first", "--config.train.steps=6")
    train("same", "--config.train.init_from=whole").refused("train.init_from")
    shutil.move("first", "moved")
    train("same", "--config.train.init_from=first")
    train("renamed", "--config.train.init_from=moved")
    assert_same_run("same", "whole")
    assert_same_run("renamed", "whole")


def test_a_cell_alone_is_taken_from_a_model_with_other_ends():
    stored = adrnn_jax.load_model("locrnn-routes")  # its cell is inside one that rounds its state
    settings = {"stem.layers": [(1, 3, 16)], "cell.features": 16, "halting.head_features": 5}
    outline = nnx.eval_shape(lambda: adrnn_jax.build_model("locrnn_mazes", settings))
    fresh = jax.tree.map(lambda x: np.full(x.shape, 7.0), nnx.state(outline))
    taken = models.read_part(models.SHIPPED / "locrnn-routes", fresh, "cell")
    jax.tree.map(assert_array_equal, taken["layer"]["cell"], nnx.state(stored.layer.cell.cell))
    del taken["layer"]["cell"]
    assert all((x == 7).all() for x in jax.tree.leaves(taken))


def test_all_but_the_rule_is_taken_from_a_model_with_another_rule():
    stored = nnx.state(adrnn_jax.load_model("locrnn-mazes-labels"))
    outline = nnx.eval_shape(lambda: adrnn_jax.build_model("locrnn_mazes"))
    fresh = jax.tree.map(lambda x: np.full(x.shape, 7.0), nnx.state(outline))
    taken = models.read_part(models.SHIPPED / "locrnn-mazes-labels", fresh, "all_but_rule")
    for part in ("stem", "readout"):
        jax.tree.map(assert_array_equal, taken[part], stored[part])
    jax.tree.map(assert_array_equal, taken["layer"]["cell"], stored["layer"]["cell"]["cell"])
    assert all((x == 7).all() for x in jax.tree.leaves(taken["layer"]["head"]))


def test_a_key_that_a_migration_set_stands_each_time_unless_given_by_hand(adrnn, no_plots, caplog):
    def resume(steps, *flags):
        words = f"--config={STUDENT}", "--workdir=run", f"--config.train.steps={steps}"
        return adrnn("train", *words, *flags)

    resume(3, "--config.validation.times=0")
    stored = json.loads(Path("run/config.json").read_text())
    Path("run/config.json").write_text(json.dumps(stored | {"pinned": ["validation.times"]}))
    assert resume(4).status == resume(5).status == 0
    assert caplog.text.count("'validation.times': 0") == 2 and not Path("run/best").exists()
    assert resume(6, "--config.validation.times=1").status == 0
    assert Path("run/best").exists()


def test_the_precision_reaches_the_compiled_update(toy, update_under_jit):
    from adrnn_jax.harness import devices
    from adrnn_jax.harness.config.optimizers import make_optimizer
    from adrnn_jax.harness.config.schema import checked_task
    from adrnn_jax.harness.train.update import Flat, make_update

    task = checked_task(load_config(toy.removeprefix("--config="), [("precision", "high")]))
    (graph, params), optimizer = nnx.split(task.build(nnx.Rngs(0))), make_optimizer(task.config)
    update = make_update(task, graph, optimizer, devices.make_mesh(8, 1))
    state = Flat.of({"params": params, "optimizer": jax.eval_shape(optimizer.init, params)})
    text = jax.jit(update).lower(state, task.batch(0, range(8), None), 0).as_text()
    assert text.count("[HIGH, HIGH]") == text.count("stablehlo.dot_general") > 0


def test_a_damaged_checkpoint_falls_back_with_a_warning(train, tmp_path, caplog):
    train("whole")
    train("run", OFTEN, "--config.train.steps=6")
    for file in (tmp_path / "run/attempts/0/checkpoints/6/state").rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[:10])
    assert train("run").status == 0
    assert "checkpoint 6 is damaged" in caplog.text
    assert_same_run("run", "whole")


def test_a_full_disk_is_a_clear_error_and_costs_no_checkpoint(train, monkeypatch):
    def full(*_, **__):
        raise ValueError("RESOURCE_EXHAUSTED: No space left on device [details]")

    train("whole")
    train("run", "--config.train.steps=6")
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.ocp.CheckpointManager, "save", full)
        outcome = train("run")
    assert outcome.status == 1
    assert "No space left" in outcome.err.splitlines()[-1]
    train("run")
    assert_same_run("run", "whole")


def test_a_model_from_a_newer_format_or_a_damaged_one_is_refused(adrnn, tmp_path):
    shutil.copytree(models.SHIPPED / "stack-dfs", "copy")
    (tmp_path / "copy/weights.npz").write_bytes(b"PK")
    adrnn("solve", "copy", "graph.txt").refused("weights.npz", "not readable")
    (tmp_path / "copy/model.json").write_text('{"format": 3}')
    adrnn("solve", "copy", "graph.txt").refused("model.json", "newer")
    adrnn("solve", "nothing", "graph.txt").refused("nothing", "stack-dfs")
