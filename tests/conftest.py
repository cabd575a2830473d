import contextlib
import gc
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

# Set before JAX loads. Compiling is most of what the tests cost, so they compile in haste, each
# process on one thread, and processes share a cache.
_flags = ["--xla_backend_optimization_level=0"]
if version("jaxlib").startswith("0.10."):  # XLA aborts on a flag that it no longer knows
    _flags += [
        "--xla_cpu_use_fusion_emitters=false",
        "--xla_llvm_disable_expensive_passes=true",
        "--xla_cpu_parallel_codegen_split_count=1",
        "--xla_cpu_multi_thread_eigen=false",
    ]
os.environ.setdefault("XLA_FLAGS", " ".join(_flags))
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "1")
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    _cache = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")
gc.set_threshold(100_000, 500, 100)  # JAX's caches make each collection slow


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def refused(self, *words):
        """Status 2, and one line that holds each of these."""
        lines = self.err.splitlines()
        assert (self.status, len(lines)) == (2, 1), self
        assert all(str(word) in lines[0] for word in words), lines[0]


@pytest.fixture
def adrnn(capsys, monkeypatch, tmp_path):
    """The command line, in this process and an empty folder."""
    from adrnn_jax.harness.cli import main

    monkeypatch.chdir(tmp_path)
    return lambda *words: Outcome(main([str(word) for word in words]), *capsys.readouterr())


@pytest.fixture(scope="session")
def launch():
    """The command line, as a process of its own."""

    def start(*words, **env):
        command = [sys.executable, "-m", "adrnn_jax", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=os.environ | env, **pipes)

    return start


@pytest.fixture(scope="session")
def reference():
    return Path(os.environ.get("ADRNN_REFERENCE") or Path(__file__).parent / "data")


@pytest.fixture(scope="session")
def toy():
    """The flag for a task that compiles at once."""
    return f"--config={Path(__file__).parent / 'toy_config.py'}"


@pytest.fixture
def on_a_cpu():
    """For a test of the compiler's buffers, which an accelerator's compiler lays out otherwise."""
    import jax

    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.fixture
def no_plots(monkeypatch):
    """For a test that trains, and never looks at the report: its plots take a second or two."""
    monkeypatch.setattr("adrnn_jax.harness.report.plots.PLOTS", {})
    monkeypatch.setattr("adrnn_jax.arrays.answering.Answering.comparison", lambda *_: None)


@pytest.fixture
def run_examples(adrnn, no_plots, monkeypatch):
    """Run a page's blocks in order, in an empty folder. One that opens `# NAME.py` is a file."""
    import adrnn_jax
    import clrs_stack

    def command(line):
        program, *words = shlex.split(line)
        if program == "adrnn":
            outcome = adrnn(*words)
            assert outcome.status == 0, outcome
        else:
            subprocess.run(["sh", "-ec", line], check=True)

    def run(blocks):
        names = {}
        assert blocks
        for language, code in blocks:
            if language == "sh":
                for line in code.replace("\\\n", "").splitlines():
                    with restored(tables):  # as if each had a process of its own
                        command(line)
            elif file := re.match(r"# (\w+\.py)\n", code):
                Path(file[1]).write_text(code)
            else:
                exec(code, names)

    tables = [getattr(adrnn_jax, name) for name in ("CELLS", "RULES", "OBJECTIVES", "TASKS")]
    tables.append(clrs_stack.ALGORITHMS)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    with restored(tables):
        yield run


@contextlib.contextmanager
def restored(tables):
    with contextlib.ExitStack() as stack:
        for table in tables:
            stack.enter_context(mock.patch.dict(table))
        yield


@pytest.fixture(scope="session")
def fit():
    """task -> its model before and after `train.steps` of the trainer's update."""
    from flax import nnx

    from adrnn_jax.harness import devices
    from adrnn_jax.harness.config.optimizers import make_optimizer
    from adrnn_jax.harness.store import dropout
    from adrnn_jax.harness.train.update import Flat, make_update

    def run(task):
        model, train = task.build(nnx.Rngs(task.config.seed)), task.config.train
        graph, params, streams = dropout.take_apart(model)
        optimizer, mesh = make_optimizer(task.config), devices.make_mesh(train.batch_size, 1)
        update = make_update(task, graph, optimizer, mesh, streams)
        state = Flat.of({"params": params, "optimizer": optimizer.init(params)})
        state = devices.replicate(mesh, state)
        for step in range(train.steps):
            state, _ = update(state, task.batch(step, range(train.batch_size), None), step)
        return model, dropout.for_inference(graph, state.tree()["params"], streams)

    return run


@pytest.fixture
def update_under_jit(monkeypatch):
    """Only an outermost `jit` may have options for the compiler."""
    monkeypatch.setattr("adrnn_jax.harness.train.update.compiler_options", lambda mesh: None)


@pytest.fixture
def train(adrnn, toy, no_plots):
    return lambda workdir, *flags: adrnn("train", toy, "--workdir", workdir, *flags)
