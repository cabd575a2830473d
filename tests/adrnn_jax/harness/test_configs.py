import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest
from flax import nnx

from adrnn_jax import CELLS
from adrnn_jax.harness import devices
from adrnn_jax.harness.config.loading import CONFIGS, load_config
from adrnn_jax.harness.config.optimizers import make_optimizer
from adrnn_jax.harness.config.schema import checked_task, resolve
from adrnn_jax.harness.store.models import Provenance, open_model
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train.update import Flat, make_update
from adrnn_jax.presets import flatten

VISION = sorted(path.stem for task in ("pf", "mazes") for path in CONFIGS.glob(f"*_{task}.py"))
EXACT = [path.stem.removesuffix("_exact") for path in sorted(CONFIGS.glob("*_exact.py"))]
# On the shipped weights, which a CPU trained.
NO_EFFECT = ("validation.", "train.held_out", "objective.schedule_limit", "precision")


def outline(spec, *overrides):
    task = checked_task(load_config(spec, overrides))
    return task, nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))


def parameters(tree):
    return sum(x.size for x in jax.tree.leaves(tree))


@pytest.mark.parametrize("name", VISION)
def test_every_config_has_its_presets_and_a_matched_size(name):
    outline(f"{name}:smoke")
    _, default = outline(name)
    task, paper = outline(f"{name}:paper")
    loss, _ = jax.eval_shape(task.loss, paper, task.batch(0, range(2), None), 0)
    assert loss.shape == ()
    if not name.startswith("resnet"):  # as in the paper, it is not matched
        on_pathfinder = name.endswith("pf")
        expected = 27_000 if on_pathfinder else 11_000
        assert parameters(default.layer.cell) == pytest.approx(expected, rel=0.27)
        matched = on_pathfinder and "resnet" not in name  # the supplement's kernels are too large
        assert not matched or parameters(paper) == pytest.approx(160_653, rel=0.08)


# From the first paper's supplement, and from its authors' program where that differs.
PAPERS = {
    "pf": {"train.batch_size": 256, "train.steps": 20 * 2_100_000 // 256, "readout.pool": "mean"}
    | {"optimizer.learning_rate": 1e-4, "optimizer.schedule": "constant", "stem.name": "gabor"},
    "mazes": {"train.batch_size": 64, "train.steps": 50 * 100_000 // 64}
    | {"optimizer.schedule": "step", "stem.layers": ((1, 7, 128),), "objective.margin": 0},
}
WIDTHS_AND_KERNELS = {  # on PathFinder, and on mazes
    "locrnn": ((32, 7), (128, 5)),
    "convgru": ((21, 7), (128, 5)),
    **dict.fromkeys(["hconvgru", "hconvgru_stable", "contractive"], ((21, 13), (128, 5))),
    **dict.fromkeys(["resnet", "rresnet"], ((64, 9), (100, 5))),
}


@pytest.mark.parametrize("problem", PAPERS)
@pytest.mark.parametrize("model", WIDTHS_AND_KERNELS)
def test_a_paper_preset_has_the_papers_values(model, problem):
    task = make_task(config := resolve(load_config(f"{model}_{problem}:paper")))
    assert {key: config[key] for key in PAPERS[problem]} == PAPERS[problem]
    cell = config.cell.features, config.cell.kernel_size
    assert cell == WIDTHS_AND_KERNELS[model][problem == "mazes"]
    assert [stage["unroll"] + stage["burn_in"] for stage in config.train.curriculum] == [12]
    if config.halting.rule == "act":
        assert (task.objective_options.halting_warm_up, config.halting.initial_bias) == (60_000, -5)
    if config.halting.rule == "stability":
        assert task.objective_options.halting_warm_up > config.train.steps


def test_the_call_stacks_paper_preset_has_the_papers_values():
    config = resolve(load_config("dfs_stack:paper"))
    values = {"model.features": 128, "model.frame_features": 64, "model.teacher_forcing": 0.5}
    values |= {"train.steps": 15_000, "train.batch_size": 32, "optimizer.learning_rate": 1e-3}
    assert {key: config[key] for key in values} == values and config.optimizer.clip_norm == 1


def test_the_masks_baseline_builds(monkeypatch):
    monkeypatch.setitem(CELLS, "unet", None)  # so that the file's own entry goes again
    file = Path(__file__).parents[3] / "experiments/unet_masks.py"
    assert parameters(outline(str(file), ("train.data", "folder"))[1]) > 400_000


def test_the_papers_network_has_the_size_that_the_docs_explain():
    assert parameters(outline("locrnn_pf:paper")[1]) == 158_538


@pytest.mark.parametrize(
    "name, spec",
    [
        ("locrnn-pathfinder", "locrnn_pf:long"),
        ("locrnn-pathfinder-act", "locrnn_pf:labels_only"),
        ("locrnn-pathfinder-labels", "locrnn_pf:at_rest"),
        ("locrnn-mazes-labels", "locrnn_mazes:labels_only"),
        ("locrnn-mazes-act", "locrnn_mazes:act"),
        ("locrnn-mazes", "locrnn_mazes:long"),
        ("locrnn-routes", "locrnn_routes:fine_tune"),
        ("stack-listops", "stack_lines:listops_fine_tune"),
        *((f"stack-{name}", f"{name}_exact") for name in EXACT),
    ],
)
def test_a_shipped_model_comes_from_its_preset(name, spec):
    task, model = open_model(name)
    shipped, preset = (
        {
            k: str(v).replace("[", "(").replace("]", ")").replace(",)", ")")
            for k, v in flatten(c.to_dict()).items()
            if not k.startswith(NO_EFFECT)
        }
        for c in (task.config, resolve(load_config(spec)))
    )
    assert shipped == preset
    assert task.config.precision == "highest"
    assert parameters(model) <= 160_653


@pytest.mark.parametrize(
    "spec",
    ["locrnn_pf:paper", "locrnn_mazes", "dfs_stack:smoke", "dfs_exact:smoke", "stack_lines:smoke"],
)
def test_training_and_inference_lower_for_gpus_and_tpus(spec, update_under_jit):
    task, model = outline(spec, ("train.batch_size", "4"))
    graph, params = nnx.split(model)
    optimizer = make_optimizer(task.config)
    update = make_update(task, graph, optimizer, devices.make_mesh(4, 1))
    state = Flat.of({"params": params, "optimizer": jax.eval_shape(optimizer.init, params)})
    shapes = task.program(model)[1]
    infer = jax.jit(lambda model, *arrays: task.program(model)[0](*arrays))
    for function, arguments in [
        (jax.jit(update), (state, task.batch(0, range(4), None), 0)),
        (infer, (model, *shapes)),
    ]:
        text = jax.export.export(function, platforms=("cuda", "tpu"))(*arguments).mlir_module()
        assert "stablehlo.while" in text
        assert "callback" not in text


@pytest.mark.parametrize(
    "cases", ["parity or batch", pytest.param("not parity", marks=pytest.mark.slow)]
)
def test_on_eight_devices(cases):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        Path(__file__).with_name("on_eight_devices.py"),
    ]
    eight_cpus = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "8"}
    subprocess.run([*command, "-k", cases], env=os.environ | eight_cpus, check=True)


def test_a_model_keeps_the_precision_that_it_was_trained_in(monkeypatch):
    def stored(*settings):
        return Provenance.of(make_task(resolve(load_config("parity", settings)))).task()

    for backend, precision in ("cpu", "highest"), ("gpu", "default"):
        monkeypatch.setattr(jax, "default_backend", lambda backend=backend: backend)
        assert stored().config.precision == precision
        assert stored(("precision", "high")).config.precision == "high"


def test_a_shipped_picture_model_is_called_in_its_own_precision():
    model, picture = open_model("locrnn-mazes")[1], jax.ShapeDtypeStruct((1, 12, 12, 3), "uint8")
    with jax.default_matmul_precision("bfloat16"):
        lines = jax.jit(lambda x: model(x).output).lower(picture).as_text().splitlines()
    products = [line for line in lines if "dot_general" in line or "stablehlo.convolution" in line]
    assert products and all("HIGHEST" in line for line in products)


def test_a_shipped_stack_model_is_called_in_its_own_precision(monkeypatch):
    def dense(*_):
        raise LookupError(jax.config.jax_default_matmul_precision)

    monkeypatch.setattr("clrs_stack.networks.inference._dense", dense)
    with jax.default_matmul_precision("bfloat16"), pytest.raises(LookupError, match="highest"):
        open_model("stack-quicksort")[1]([2, 1])


@pytest.mark.parametrize(
    "statement, absent",
    [
        (
            "from adrnn_jax import ACT, LocRNNCell",
            "numba matplotlib ml_collections orbax jraph PIL",
        ),
        ("from adrnn_jax import act", "flax"),
        ("import adrnn_jax.harness.cli", "jax numpy"),
    ],
)
def test_imports_stay_light(statement, absent):
    code = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    )
    assert not set(absent.split()) & set(loaded.stdout.split())
