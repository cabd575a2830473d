"""Halting by token: whole sequences, and generation from a cache."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

import adrnn_jax
from benchmarks.timing import Options, Work, agreement, peer, race, speed_up

TOKENS, FEATURES, HEADS, MOST_STEPS = 512, 256, 4, 24
GENERATING_STEPS = 16
CLOSE = 1e-4  # for outputs


def layer_and_tokens(
    batch: int, most: int, options: Options, causal: bool = False
) -> tuple[adrnn_jax.ACT, jax.Array]:
    """Random weights, but for one feature, which no step changes and which is a token's logit."""
    rngs, (length, features) = nnx.Rngs(0), options.pick((TOKENS, FEATURES), (8, 8))
    cell = adrnn_jax.UniversalTransformerCell(features, HEADS, causal=causal, rngs=rngs)
    layer = adrnn_jax.ACT(cell, head_features=1, initial_bias=0.0, per_position=True, rngs=rngs)
    for writer in (cell.out, cell.narrow):
        writer.kernel[...] = writer.kernel[...].at[:, 0].set(0)
    layer.head.conv.kernel[...] = jnp.eye(features, 1)
    layer.head.dense.kernel[...] = jnp.ones((1, 1))
    # Geometric, so that few take long, and with a mean just over a quarter of the most.
    steps = np.random.default_rng(0).geometric(3.84 / most, (batch, length)).clip(max=most)
    score = 0.995 / steps
    h0 = jax.random.normal(jax.random.key(0), (batch, length, features))
    return layer, h0.at[..., 0].set(np.log(score / (1 - score)))


def inference(batch: int, options: Options) -> dict[str, Any]:
    layer, h0 = layer_and_tokens(batch, MOST_STEPS, options)
    results: dict[str, Any] = {}
    work: dict[str, Work] = {
        "running_only": lambda: layer(h0, max_steps=MOST_STEPS).output,
        "masked": lambda: layer(h0, max_steps=MOST_STEPS, driver="plain").output,
    }
    if torch := peer("transformer", options):
        work |= torch.inference(layer, h0, MOST_STEPS)
    steps, times = layer(h0, max_steps=MOST_STEPS).steps, race(work, options.rounds, results)
    return times | {
        "mean_steps": float(steps.mean()),
        "most_steps": int(steps.max()),
        "largest_difference": max(
            agreement(results["running_only"], x, CLOSE) for x in results.values()
        ),
        **speed_up(times, "running_only", "masked"),
        **speed_up(times, "running_only", "torch"),
    }


@jax.jit
def _one_by_one(layer: adrnn_jax.HaltingRule, h0: jax.Array) -> tuple[jax.Array, jax.Array]:
    def one(cache: adrnn_jax.Cache, token: jax.Array) -> tuple[adrnn_jax.Cache, tuple]:
        out, cache = layer.decode(token[:, None], cache)
        return cache, (out.output[:, 0], out.steps[:, 0])

    empty = layer.init_cache(len(h0), h0.shape[1], GENERATING_STEPS)
    output, steps = jax.lax.scan(one, empty, h0.swapaxes(0, 1))[1]
    return output.swapaxes(0, 1), steps


@jax.jit
def _generated(layer: adrnn_jax.HaltingRule, h0: jax.Array) -> tuple[jax.Array, jax.Array]:
    def feed(place: jax.Array, output: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        return place + 1, jnp.take_along_axis(h0, place[:, None, None] + 1, 1, mode="clip"), output

    (batch, length, _), first = h0.shape, jnp.zeros(len(h0), int)
    empty = layer.init_cache(batch, length, GENERATING_STEPS)
    out, _ = layer.generate(feed, first, h0[:, :1], empty, tokens=length)
    return out.output, out.steps.T


def generation(batch: int, options: Options) -> dict[str, Any]:
    """The tokens are given, one at a time, so that every contestant decodes the same ones."""
    layer, h0 = layer_and_tokens(batch, GENERATING_STEPS, options, causal=True)
    full = adrnn_jax.FixedSteps(layer.cell, GENERATING_STEPS, per_position=True)
    results: dict[str, Any] = {}
    work: dict[str, Work] = {
        "halting": lambda: _generated(layer, h0),
        "decode": lambda: _one_by_one(layer, h0),
        "full_depth": lambda: _generated(full, h0),
        "decode_full_depth": lambda: _one_by_one(full, h0),
    }
    if torch := peer("transformer", options):
        work |= torch.generation(layer, h0, GENERATING_STEPS)
    times = race(work, options.rounds, results)
    steps, median = results["halting"][1], {name: t["median"] for name, t in times.items()}
    found = {
        "mean_steps": float(steps.mean()),
        "mean_slowest_steps": float(steps.max(1).mean()),
        "most_steps": int(steps.max()),
        "vs_full_depth": min(median["full_depth"], median["decode_full_depth"]) / median["halting"],
        "decode_difference": agreement(results["halting"], results["decode"], CLOSE),
    }
    if torch:
        pairs = ((results[name][0], results[f"torch_{name}"]) for name in ("halting", "full_depth"))
        found["largest_difference"] = max(agreement(a, b, CLOSE) for a, b in pairs)
        found["torch_vs_full_depth"] = median["torch_full_depth"] / median["torch_halting"]
        found["vs_torch"] = median["torch_halting"] / median["halting"]
    return times | found
