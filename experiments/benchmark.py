"""Time adrnn-jax against PyTorch, and against itself: `python experiments/benchmark.py [--json]`.

It needs the `benchmark` extra. Times are in seconds. docs/speed.md explains each figure.
"""

import argparse
import copy
import functools
import json
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import loky
import numpy as np
import torch
from benchmark_solving import graphs, largest, routes
from benchmark_stack import call_stack
from benchmark_tokens import generation, tokens
from flax import nnx
from timing import Subject, Work, race
from torch_peer import TORCH_DEVICE, Peer

import adrnn_jax
from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.config.schema import flatten
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.harness.train import feed
from adrnn_jax.harness.train.prefetch import default_workers, prefetched

BATCH, STEPS = 16, 12
# The default preset's network and usual pictures, under the paper's loss, which the peer has.
DEFAULT_SHAPES: dict[str, Any] = {
    "objective__name": "final",
    "optimizer__name": "adamw",
    "train__tie_turns": False,
    "train__curriculum": [{"canvas": 112, "lengths": [5, 6, 7, 8], "unroll": STEPS}],
    "halting__floor": 0.0,
    "halting__initial_bias": -8.0,
}


def _torch_work(peer: Peer, batch: dict[str, np.ndarray]) -> tuple[Work, Work]:
    """Inference, and a step of training."""
    optimizer = torch.optim.Adam(peer.parameters(), 1e-4)

    def given(key: str) -> torch.Tensor:
        return torch.from_numpy(batch[key]).to(TORCH_DEVICE)

    @torch.no_grad()
    def infer() -> np.ndarray:
        return peer(given("image"), STEPS)[0].cpu().numpy()

    def train() -> float:
        logits, remainders = peer(given("image"), STEPS)
        error = torch.nn.functional.binary_cross_entropy_with_logits(logits, given("label").float())
        optimizer.zero_grad()
        (loss := error + 0.01 * remainders.mean()).backward()
        optimizer.step()
        return loss.item()

    return infer, train


def against_torch(spec: str, batch_size: int, rounds: int, **settings: Any) -> dict[str, Any]:
    """A fresh network's scores are near 0.007, so with halting on it still runs every step."""
    subject = Subject.of(
        spec, train__batch_size=batch_size, objective__halting_warm_up=0, **settings
    )
    batch, eager = subject.batch(), Peer(subject.model).to(TORCH_DEVICE)
    compiled = copy.deepcopy(eager)
    torch.compiler.reset()
    compiled.step.compile(dynamic=False)
    ours = functools.partial(subject.inferrer(STEPS), batch["x"])
    work: dict[str, tuple[Work, Work]] = {
        "jax": (ours, functools.partial(subject.trainer(), batch)),
        "torch": _torch_work(eager, batch),
    }
    try:
        pair = _torch_work(compiled, batch)
        for trial in pair:
            trial()
        work["torch_compiled"] = pair
    except RuntimeError as error:
        print(f"torch.compile does not work here: {error}", file=sys.stderr)
    difference = float(abs(np.asarray(ours()) - work["torch"][0]()).max())
    if not difference < (1e-3 if TORCH_DEVICE == "cpu" else 5e-2):  # GPUs multiply in TF32
        raise SystemExit(f"{spec}: the peer's logits differ from ours by {difference}")

    found: dict[str, Any] = {"largest_difference": difference}
    cell = subject.model.layer.cell
    positions = subject.model.encode(batch["x"][:1])[..., 0].size * batch_size
    flop = 2 * positions * STEPS * sum(conv.kernel.size for conv in cell.lateral.convs)
    for i, (mode, passes) in enumerate([("infer", 1), ("train", 3)]):
        times = race({name: pair[i] for name, pair in work.items()}, rounds)
        fastest = min(t["median"] for name, t in times.items() if name != "jax")
        found[mode] = times | {
            "vs_torch": fastest / times["jax"]["median"],
            "useful_gflops": passes * flop / times["jax"]["median"] / 1e9,
        }
    return found


def halting(rounds: int) -> dict[str, Any]:
    """`evaluate` on mixed lengths, against a plain loop of the mean number of steps."""
    task: Any
    task, model = open_model("locrnn-pathfinder")
    task.config.test.examples = 26
    examples = [one for of_length in task.test_sets().values() for one in of_length][:128]
    examples = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]
    images = np.stack([example.x for example in examples])
    steps = [record["steps"] for record in evaluation.score(task, model, examples)]
    whole = int(np.mean(steps))  # rounded down, against ourselves
    endless = nnx.clone(model)
    endless.layer.floor = 2.0

    def plain(model: Any, size: int, cap: int) -> Work:
        infer = Subject(task, model, devices.make_mesh(size, 1)).inferrer(cap)
        return lambda: [infer(part) for part in np.split(images, len(images) // size)]

    times = race(
        {
            "evaluate": lambda: evaluation.score(task, model, examples),
            "one_batch": plain(model, len(images), task.config.halting.max_steps),
            "mean_steps_singly": plain(endless, jax.device_count(), whole),
            "mean_steps_batched": plain(endless, len(images), whole),
        },
        rounds,
    )
    ideal = min(t["median"] for name, t in times.items() if name.startswith("mean"))
    efficiency = ideal / times["evaluate"]["median"]
    return {
        "mean_steps": np.mean(steps),
        "most_steps": int(max(steps)),
        "efficiency": efficiency,
    } | times


def data_wait() -> float:
    """Over 100 steps spread evenly through the default PathFinder run, once it has compiled."""
    subject = Subject.of("locrnn_pf", train__steps=100)
    train = subject.trainer()
    for step in range(0, 100, 10):
        train(subject.batch(step))
    waited, start = 0.0, time.perf_counter()
    asked = start
    for batch in prefetched(subject.batch, range(100), default_workers()):
        waited += time.perf_counter() - asked
        train(batch)
        asked = time.perf_counter()
    return waited / (asked - start)


def batches() -> dict[str, float]:
    """Seconds for each batch of the paper's PathFinder, by the number of worker processes."""
    task, found, cores = Subject.of("locrnn_pf:paper").task, {}, loky.cpu_count()
    make = feed.batch_maker(task, range(task.config.train.batch_size))
    for workers in sorted({0, cores, *(2**i for i in range(cores.bit_length()))}):
        count = 16 * max(workers, 1)
        times = [time.perf_counter() for _ in prefetched(make, range(2 * count + 1), workers)]
        found[f"workers_{workers}"] = (times[-1] - times[count]) / count  # once all have started
    return found


def others(rounds: int) -> dict[str, Any]:
    half = Subject.of("locrnn_pf:paper", train__batch_size=BATCH, dtype="bfloat16")
    stack = Subject.of("dfs_stack:paper", train__sizes=16)
    square, product = jnp.ones((jax.device_count(), 2048, 2048)), jax.jit(lambda x: x @ x)
    square = devices.shard(half.mesh, square)
    work: dict[str, Work] = {
        "bfloat16_infer": functools.partial(half.inferrer(STEPS), half.batch()["image"]),
        "bfloat16_train": functools.partial(half.trainer(), half.batch()),
        "call_stack_train": functools.partial(stack.trainer(), stack.batch()),
        "matrix_product": lambda: product(square),
    }
    times = race(work, rounds)
    return times | {
        "matrix_gflops": 2 * 2048 * square.size / times["matrix_product"]["median"] / 1e9
    }


def growth(rounds: int) -> dict[str, Any]:
    """Time and scratch memory at ten times the steps, and at ten times the pixels."""
    rngs = nnx.Rngs(0)
    layer = adrnn_jax.ACT(adrnn_jax.LocRNNCell(16, 16, 3, rngs=rngs), initial_bias=-20, rngs=rngs)

    def infer(layer: Any, h0: jax.Array, steps: int, differentiable: bool = False) -> jax.Array:
        return layer(h0, max_steps=steps, differentiable=differentiable).output.sum()

    modes: dict[str, Callable] = {
        "infer": infer,
        "train": jax.grad(functools.partial(infer, differentiable=True)),
    }
    found = {}
    work: dict[str, Work] = {}
    for case, (width, steps) in {
        "usual": (40, 12),
        "steps_x10": (40, 120),
        "pixels_x10": (400, 12),
    }.items():
        h0 = jax.random.normal(jax.random.key(0), (4, 40, width, 16))
        for mode, function in modes.items():
            program = jax.jit(function, static_argnums=2).lower(layer, h0, steps).compile()
            memory: Any = program.memory_analysis()
            found[f"{mode}_{case}"] = {"megabytes": memory.temp_size_in_bytes / 1e6}
            work[f"{mode}_{case}"] = functools.partial(program, layer, h0)
    times = {name: found[name] | t for name, t in race(work, rounds).items()}
    return {"state_megabytes": 2 * 4 * 40 * 40 * 16 * 4 / 1e6} | times


PARTS: dict[str, Callable[[int], Any]] = {
    # First, since a child's peak memory counts its parent's at the time.
    "solve_routes": routes,
    "solve_graphs": graphs,
    "solve_largest": largest,
    "pathfinder": functools.partial(against_torch, "locrnn_pf:paper", BATCH),
    "mazes": functools.partial(against_torch, "locrnn_mazes:paper", BATCH // 2),
    "default_shapes": functools.partial(against_torch, "locrnn_pf", 8, **DEFAULT_SHAPES),
    "call_stack": call_stack,
    "tokens": functools.partial(tokens, 8),
    "few_tokens": functools.partial(tokens, 2),
    "generation": functools.partial(generation, 1),
    "batched_generation": functools.partial(generation, 8),
    "halting": halting,
    "others": others,
    "growth": growth,
    "data_wait": lambda _: data_wait(),
    "batches": lambda _: batches(),
}
HEADLINES = {
    "train_vs_torch": "pathfinder.train.vs_torch",
    "infer_vs_torch": "pathfinder.infer.vs_torch",
    "call_stack_vs_torch": "call_stack.vs_torch",
    "halting_efficiency": "halting.efficiency",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--rounds", type=int, default=5, help="timed calls of each contestant")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    arguments = parser.parse_args()
    devices.keep_freed_memory()  # PyTorch gains by it too
    devices.split_cpu(BATCH // 2)
    if jax.default_backend() == "cpu":
        torch.set_num_threads(jax.device_count())
    elif jax.device_count() > 1:
        raise SystemExit("PyTorch would use one device; show JAX only one (CUDA_VISIBLE_DEVICES)")

    found = {}
    for name in arguments.only:
        found[name] = PARTS[name](arguments.rounds)
        print(name, found[name], file=sys.stderr, flush=True)
    leaves = flatten(found)
    results = (
        {name: leaves[key] for name, key in HEADLINES.items() if key in leaves}
        | {
            "devices": f"{jax.device_count()} × {jax.devices()[0].device_kind}",
            "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }
        | found
    )
    lines = (
        f"{key:50}{x:.3g}" if isinstance(x, float) else f"{key:50}{x}"
        for key, x in flatten(results).items()
    )
    print(json.dumps(results) if arguments.json else "\n".join(lines))


if __name__ == "__main__":
    main()
