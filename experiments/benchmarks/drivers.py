"""Each driver and fast path, on an input for which it is chosen, against the way it replaces."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax
import numpy as np
from flax import nnx

import adrnn_jax
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.layers import conv
from adrnn_jax.mazes.problem import Problem, paint
from adrnn_jax.supervised import inference, watching
from benchmarks import solving, tokens
from benchmarks.timing import Options, Work, agreement, race
from clrs_stack.graphs import Graph
from clrs_stack.networks.inference import search

STEPS = 24, 12, 8, 6, 5, 4, 3, 2  # of eight examples: their mean is a third of the most

Contest = dict[str, Work]  # the first is the one that is chosen


class Scheduled(adrnn_jax.ACT):
    """An example's first value is its score. The head still runs, and has a gradient."""

    def initial_memory(self, h0: jax.Array) -> jax.Array:
        return h0.reshape(len(h0), -1)[:, 0]

    def score(self, before: Any, after: Any, memory: Any, mask: Any) -> tuple[jax.Array, Any]:
        return memory + 1e-4 * super().score(before, after, memory, mask)[0], memory


def _under(run: Callable[..., Any], *drivers: str) -> Contest:
    return {driver: functools.partial(run, driver=driver) for driver in drivers}


def _locrnn(batch: int, side: int, width: int, kernel: int) -> tuple[Scheduled, jax.Array]:
    rngs = nnx.Rngs(0)
    layer = Scheduled(adrnn_jax.LocRNNCell(width, width, kernel, rngs=rngs), rngs=rngs)
    h0 = jax.random.normal(rngs(), (batch, side, side, width))
    return layer, h0.at[:, 0, 0, 0].set(0.995 / np.resize(STEPS, batch))


def _gradient(layer: adrnn_jax.ACT, h0: jax.Array, cap: int = max(STEPS)) -> Callable[..., Any]:
    """Of the output's mean square, by `driver`. Each call of this function compiles afresh."""

    def loss(layer: adrnn_jax.ACT, h0: jax.Array, driver: str = "plain") -> jax.Array:
        return (layer(h0, max_steps=cap, differentiable=True, driver=driver).output ** 2).mean()

    return functools.partial(jax.jit(jax.grad(loss), static_argnames="driver"), layer, h0)


def _with(patch: contextlib.AbstractContextManager, work: Work) -> Work:
    def patched() -> Any:
        with patch:
            return work()

    return patched


def gather_tokens(options: Options) -> Contest:
    layer, h0 = tokens.layer_and_tokens(2, tokens.MOST_STEPS, options)
    run = functools.partial(layer, h0, max_steps=tokens.MOST_STEPS)
    return _under(lambda driver: run(driver=driver).output, "gather_tokens", "plain")


def gather_tokens_in_training(options: Options) -> Contest:
    layer, h0 = tokens.layer_and_tokens(2, tokens.MOST_STEPS, options)
    return _under(_gradient(layer, h0[:, :128]), "gather_tokens", "plain")


def gather_patches(options: Options) -> Contest:
    """The shape of `locrnn_masks` on a picture of 512 × 512."""
    (side, width), rngs = options.pick((128, 48), (4, 2)), nnx.Rngs(0)
    cell = adrnn_jax.LocRNNCell(width, width, 5, interneurons=False, rngs=rngs)
    layer, h0 = Scheduled(cell, per_position=True, rngs=rngs), np.ones((1, side, side, width), "f")
    h0[..., 0] = 0.995 / np.random.default_rng(0).choice(STEPS, (side, side))
    run = functools.partial(layer, jax.device_put(h0), max_steps=max(STEPS))
    return _under(lambda driver: run(driver=driver).output, "gather_patches", "plain")


def gather_examples(options: Options) -> Contest:
    inputs = _locrnn(*options.pick((32, 16, 16, 3), (2, 2, 2, 1)))
    return _under(_gradient(*inputs), "gather_examples", "plain")


def per_example(options: Options) -> Contest:
    inputs = _locrnn(*options.pick((8, 40, 16, 3), (2, 2, 2, 1)))
    return _under(_gradient(*inputs), "per_example", "plain")


def refill(options: Options) -> Contest:
    task: Any
    task, model = open_model("locrnn-mazes")
    task.config.test.update({"sizes": options.pick((9,), (5,)), "examples": options.pick(128, 2)})
    images = [example.x for examples in task.test_sets().values() for example in examples]

    def run(driver: str) -> Any:
        return [
            x.output for x in inference.answer_each(model, images, task.default_cap, None, driver)
        ]

    return _under(run, "refill", "plain")


def _routes(size: int, cap: int, *drivers: str) -> Contest:
    model, maze = adrnn_jax.load_model("locrnn-routes"), solving.perfect_maze(size)
    image = paint(Problem(maze, (1, 1), ((size, size),)))
    run = functools.partial(watching.watch, model, image, cap, frames=0)
    return _under(lambda driver: run(driver=driver)[0].output, *drivers)


def tiles(options: Options) -> Contest:
    return _routes(options.pick(41, 5), 10_000, "tiles", "plain")


def automaton(options: Options) -> Contest:
    """Plain steps would take hours."""
    return _routes(options.pick(2001, 5), 10_000, "automaton", "tiles")


def _search(graph: Graph) -> Callable[..., Any]:
    model = adrnn_jax.load_model("stack-dfs")
    return lambda driver: search(model, graph, driver=driver).answer + 1  # a star has only zeros


def sparse(options: Options) -> Contest:
    n = options.pick(2300, 6)
    edges = np.random.default_rng(0).integers(0, n, (3 * n, 2))
    return _under(_search(Graph.of(n, edges)), "sparse", "plain")


def cached_hubs(options: Options) -> Contest:
    n = options.pick(2000, 6)
    run = functools.partial(
        _search(Graph.of(n, [(0, v) for v in range(1, n)]).undirected()), "sparse"
    )
    return {
        "with": run,
        "without": _with(mock.patch("clrs_stack.networks.sparse.MOST_HUBS", 0), run),
    }


def _fast_path(
    off: contextlib.AbstractContextManager, inputs: tuple[Any, jax.Array], cap: int
) -> Contest:
    return {"with": _gradient(*inputs, cap), "without": _with(off, _gradient(*inputs, cap))}


def fourier_convolution(options: Options) -> Contest:
    off = mock.patch("adrnn_jax.layers.lateral.spectral_pays", return_value=False)
    return _fast_path(off, _locrnn(*options.pick((8, 40, 32, 7), (2, 2, 2, 1))), 6)


def convolution_gradient(options: Options) -> Contest:
    off = mock.patch.object(conv, "_tuned_convolve", conv.plain_convolve)
    return _fast_path(off, _locrnn(*options.pick((4, 40, 16, 3), (2, 2, 2, 1))), 6)


def stored_products(options: Options) -> Contest:
    off = mock.patch("adrnn_jax.halting.loops.KEEPING", range(0))
    return _fast_path(off, _locrnn(*options.pick((4, 24, 64, 3), (2, 2, 2, 1))), 12)


QUICK = (
    *(gather_tokens, gather_tokens_in_training, gather_examples, per_example, refill, tiles),
    *(gather_patches, fourier_convolution, convolution_gradient, stored_products),
)
SLOW = automaton, sparse, cached_hubs  # a call takes seconds, so these have one round


def contest(contestants: Contest, rounds: int) -> dict[str, Any]:
    """The times, and the first one's speed-up over each other, by the clock and in CPU time."""
    results: dict[str, Any] = {}
    times = race(contestants, rounds, results)
    chosen, *rivals = contestants
    found: dict[str, Any] = dict(times)
    for rival in rivals:
        agreement(results[chosen], results[rival])
        found[f"vs_{rival}"] = {
            key: times[rival][key] / times[chosen][key] for key in ("median", "cpu")
        }
    return found


def drivers(options: Options) -> dict[str, Any]:
    rounds = dict.fromkeys(QUICK, options.rounds) | dict.fromkeys(SLOW, 1)
    return {make.__name__: contest(make(options), n) for make, n in rounds.items()}
