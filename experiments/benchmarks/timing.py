"""Clocks for the benchmark, and the pieces of work that it times."""

import importlib
import itertools
import resource
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from flax import nnx
from jax.sharding import PartitionSpec

from adrnn_jax.harness import devices
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.optimizers import make_optimizer
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.train.update import Flat, make_update

Work = Callable[[], Any]
Times = dict[str, dict[str, float]]  # by contestant
Size = TypeVar("Size")


class Options(NamedTuple):
    """How a part is run.

    Attributes:
        rounds: timed calls of each contestant.
        tiny: whether to use sizes that only show that it runs.
        torch: whether PyTorch takes part.
        release: the tree of an older release, which takes part in the commands.
    """

    rounds: int = 5
    tiny: bool = False
    torch: bool = True
    release: Path | None = None

    def pick(self, full: Size, tiny: Size) -> Size:
        return tiny if self.tiny else full

    def spec(self, full: str) -> str:
        return self.pick(full, f"{full.partition(':')[0]}:smoke")


def peer(name: str, options: Options) -> Any:
    return options.torch and importlib.import_module(f"benchmarks.peers.{name}")


def agreement(ours: Any, theirs: Any, most: float = 2e-3, scale: float | None = None) -> float:
    """The largest difference of two trees, over `scale`, or else over our largest value.

    On a CPU it must be under `most`, whose default is for gradients.
    """
    a, b = (np.concatenate([np.ravel(x) for x in jax.tree.leaves(tree)]) for tree in (ours, theirs))
    difference = float(abs(a - b).max() / (scale or abs(a).max()))
    if not difference < (most if jax.default_backend() == "cpu" else 5e-2):  # GPUs use TF32
        raise SystemExit(f"two contestants' results differ by {difference}")
    return difference


def speed_up(times: Times, ours: str, rival: str) -> dict[str, float]:
    """Over the fastest contestant whose name starts as `rival`, if any took part."""
    theirs = [t["median"] for name, t in times.items() if name.startswith(rival)]
    return {f"vs_{rival}": min(theirs) / times[ours]["median"]} if theirs else {}


def seconds(work: Work) -> float:
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def race(contestants: dict[str, Work], rounds: int, results: dict[str, Any] | None = None) -> Times:
    """The contestants take turns, after a first call each, which compiles and fills `results`.

    `cpu` is the median of this process's CPU time, which other work on the machine disturbs less.
    `page_faults` is the most in one call: one that takes fresh memory can last twice as long.
    """
    kept = {} if results is None else results

    def first_call(name: str) -> float:
        return seconds(lambda: kept.setdefault(name, contestants[name]()))

    found = {name: {"first_call": first_call(name)} for name in contestants}
    times: dict[str, list[tuple[float, float, int]]] = {name: [] for name in contestants}
    for _, (name, work) in itertools.product(range(rounds), contestants.items()):
        start, faults = time.process_time(), _page_faults()
        times[name].append((seconds(work), time.process_time() - start, _page_faults() - faults))
    for name in contestants if rounds else ():
        wall, cpu, fresh = zip(*times[name], strict=True)
        found[name] |= {"median": statistics.median(wall), "min": min(wall), "max": max(wall)}
        found[name] |= {"cpu": statistics.median(cpu), "page_faults": max(fresh)}
    return found


class Subject(NamedTuple):
    """A config as the trainer would set it up."""

    task: Any
    model: Any
    mesh: jax.sharding.Mesh

    @classmethod
    def of(cls, spec: str, **overrides: object) -> "Subject":
        """In a keyword, `__` stands for the dot of a key."""
        pairs = [(key.replace("__", "."), str(value)) for key, value in overrides.items()]
        task = checked_task(load_config(spec, pairs))
        return cls(
            task, task.build(nnx.Rngs(0)), devices.make_mesh(task.config.train.batch_size, 1)
        )

    def batch(self, step: int = 0) -> Any:
        return self.task.batch(step, range(self.task.config.train.batch_size), None)

    def trainer(self) -> Callable[[Any], Any]:
        """A batch on the devices -> metrics, by the trainer's own update."""
        graph, params = nnx.split(self.model)
        optimizer = make_optimizer(self.task.config)
        update = make_update(self.task, graph, optimizer, self.mesh)
        state = Flat.of({"params": params, "optimizer": optimizer.init(params)})
        state = devices.replicate(self.mesh, state)

        def step(batch: Any) -> Any:
            nonlocal state
            state, metrics = update(state, batch, 0)
            return jax.block_until_ready((state, metrics))[1]

        return step

    def training_on(self, batch: Any) -> Work:
        """With the batch's transfer, as a peer has it."""
        train = self.trainer()
        return lambda: train(devices.shard(self.mesh, batch))

    def gradient(self, batch: Any) -> Any:
        """Of the loss, in the form of the model."""
        return jax.jit(jax.grad(self.task.loss, has_aux=True))(self.model, batch, 0)[0]

    def inferrer(self, steps: int) -> Callable[[np.ndarray], Any]:
        """images -> logits, with a share of the batch on each device."""
        rows = PartitionSpec(devices.BATCH)

        @jax.jit
        @jax.shard_map(
            mesh=self.mesh, in_specs=(PartitionSpec(), rows), out_specs=rows, check_vma=False
        )
        def infer(model: Any, images: jax.Array) -> jax.Array:
            return model(images, max_steps=steps).output

        model = devices.replicate(self.mesh, self.model)
        return lambda images: infer(model, devices.shard(self.mesh, images))
