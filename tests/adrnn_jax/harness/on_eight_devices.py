"""Every config as on eight accelerators. test_configs.py runs this file on eight CPU devices."""

import jax
import numpy as np
import pytest
from PIL import Image

from adrnn_jax.base.task import Task
from adrnn_jax.harness import devices
from adrnn_jax.harness.config.loading import CONFIGS, load_config
from adrnn_jax.harness.config.optimizers import make_optimizer
from adrnn_jax.harness.config.schema import resolve
from adrnn_jax.harness.data.splits import make_splits
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train.attempt import Attempt
from adrnn_jax.harness.train.trainer import plan
from adrnn_jax.harness.train.update import Flat, make_update

NAMES = sorted(path.stem for path in CONFIGS.glob("[!_]*.py"))
NEEDS = {  # the configs that have no data of their own
    "locrnn_arrays": {"train.problem": "flood", "train.sizes": "5", "test.sizes": "5"},
    "locrnn_images": {"train.data": "data"},
    "locrnn_masks": {"train.data": "data"},
}


@pytest.fixture(autouse=True)
def as_on_gpus(monkeypatch, tmp_path):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.chdir(tmp_path)
    for i, picture in enumerate(np.random.default_rng(0).random((4, 8, 8)) > 0.5):
        for folder, pixels in ("images", picture), ("masks", ~picture):  # which are two classes too
            (tmp_path / "data" / folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(f"data/{folder}/{i}.png")


def test_no_batch_is_refused():
    for config in (resolve(load_config(name + x)) for name in NAMES for x in ("", ":smoke")):
        size = config.train.batch_size
        assert size % devices.make_mesh(size, config.run.accumulate).size == 0
    assert [devices.make_mesh(size, 1).size for size in (4, 12, 16, 11)] == [4, 6, 8, 1]


@pytest.mark.parametrize("name", NAMES)
def test_the_smoke_preset_takes_a_step_and_lowers_for_gpus_and_tpus(name, update_under_jit):
    settings = NEEDS.get(name, {}) | {"train.batch_size": 8}
    task, data, _ = plan(load_config(f"{name}:smoke", list(settings.items())), "run", ())
    splits = make_splits(data)
    attempt = Attempt(task := make_task(task.config, splits.record["facts"]), splits)
    optimizer, mesh, weights = make_optimizer(task.config), attempt.mesh, attempt.fresh_weights
    update = jax.jit(make_update(task, attempt.graph, optimizer, mesh, attempt.streams))
    state = devices.replicate(
        mesh, Flat.of({"params": weights, "optimizer": jax.jit(optimizer.init)(weights)})
    )
    arguments = state, devices.shard(mesh, attempt.make_rows(0)), 0
    _, metrics = update(*arguments)
    assert mesh.size == 8 and np.isfinite(metrics["loss"]) and 0 < metrics["gradient_norm"] < np.inf

    programs = [(update, arguments)]
    if type(task).program is not Task.program:
        infer, shapes = task.program(attempt.model_of(weights))
        programs.append((jax.jit(infer), shapes))
    for function, given in programs:  # an export refuses a call to Python, or to a CPU's library
        jax.export.export(function, platforms=("cuda", "tpu"))(*given)
