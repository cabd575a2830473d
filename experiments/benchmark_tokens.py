"""The benchmark's rows for halting by token: whole sequences, and generation from a cache."""

import copy
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from flax import nnx
from timing import Work, race
from torch_peer import TORCH_DEVICE
from torch_transformer import Transformer

import adrnn_jax

TOKENS, FEATURES, HEADS, MOST_STEPS = 512, 256, 4, 24
GENERATING_STEPS = 16


def _layer_and_tokens(
    batch: int, most: int, causal: bool = False
) -> tuple[adrnn_jax.ACT, jax.Array]:
    """Random weights, but for one feature, which no step changes and which is a token's logit."""
    rngs = nnx.Rngs(0)
    cell = adrnn_jax.UniversalTransformerCell(FEATURES, HEADS, causal=causal, rngs=rngs)
    layer = adrnn_jax.ACT(cell, head_features=1, initial_bias=0.0, per_position=True, rngs=rngs)
    for writer in (cell.out, cell.narrow):
        writer.kernel[...] = writer.kernel[...].at[:, 0].set(0)
    layer.head.conv.kernel[...] = jnp.eye(FEATURES, 1)
    layer.head.dense.kernel[...] = jnp.ones((1, 1))
    # Geometric, so that few take long, and with a mean just over a quarter of the most.
    steps = np.random.default_rng(0).geometric(3.84 / most, (batch, TOKENS)).clip(max=most)
    score = 0.995 / steps
    h0 = jax.random.normal(jax.random.key(0), (batch, TOKENS, FEATURES))
    return layer, h0.at[..., 0].set(np.log(score / (1 - score)))


def _agreement(ours: Any, *others: Any) -> float:
    ours = np.asarray(ours)
    difference = max(float(abs(ours - np.asarray(x)).max() / abs(ours).max()) for x in others)
    if not difference < (1e-4 if TORCH_DEVICE == "cpu" else 5e-2):
        raise SystemExit(f"the transformers' outputs differ by {difference}")
    return difference


def tokens(batch: int, rounds: int) -> dict[str, Any]:
    layer, h0 = _layer_and_tokens(batch, MOST_STEPS)
    masked = nnx.clone(layer)
    masked.skip_halted = False
    eager, given = Transformer(layer).to(TORCH_DEVICE), torch.tensor(np.array(h0)).to(TORCH_DEVICE)
    compiled: Any = copy.deepcopy(eager.requires_grad_(False))
    compiled.block = torch.compile(compiled.block, dynamic=False)
    work: dict[str, Work] = {
        "running_only": lambda: layer(h0, max_steps=MOST_STEPS).output,
        "masked": lambda: masked(h0, max_steps=MOST_STEPS).output,
        "torch": lambda: eager(given, MOST_STEPS).cpu().numpy(),
        "torch_compiled": lambda: compiled(given, MOST_STEPS).cpu().numpy(),
    }
    difference = _agreement(*(one() for one in work.values()))
    steps, times = layer(h0, max_steps=MOST_STEPS).steps, race(work, rounds)
    ratios = {name: t["median"] / times["running_only"]["median"] for name, t in times.items()}
    return times | {
        "mean_steps": float(steps.mean()),
        "most_steps": int(steps.max()),
        "largest_difference": difference,
        "vs_masked": ratios["masked"],
        "vs_torch": min(ratios["torch"], ratios["torch_compiled"]),
    }


@jax.jit
def _one_by_one(layer: adrnn_jax.HaltingRule, h0: jax.Array) -> tuple[jax.Array, jax.Array]:
    def one(cache: adrnn_jax.Cache, token: jax.Array) -> tuple[adrnn_jax.Cache, tuple]:
        out, cache = layer.decode(token[:, None], cache)
        return cache, (out.output[:, 0], out.steps[:, 0])

    empty = layer.init_cache(len(h0), TOKENS, GENERATING_STEPS)
    output, steps = jax.lax.scan(one, empty, h0.swapaxes(0, 1))[1]
    return output.swapaxes(0, 1), steps


def generation(batch: int, rounds: int) -> dict[str, Any]:
    """The tokens are given, one at a time, so that every contestant decodes the same ones."""
    layer, h0 = _layer_and_tokens(batch, GENERATING_STEPS, causal=True)
    full = adrnn_jax.FixedSteps(layer.cell, GENERATING_STEPS, per_position=True)
    peer, given = Transformer(layer).to(TORCH_DEVICE), torch.tensor(np.array(h0)).to(TORCH_DEVICE)
    results: dict[str, Any] = {}
    work: dict[str, Work] = {
        "halting": lambda: _one_by_one(layer, h0),
        "full_depth": lambda: _one_by_one(full, h0),
        "torch_halting": lambda: peer.decode(given, GENERATING_STEPS, halting=True).cpu(),
        "torch_full_depth": lambda: peer.decode(given, GENERATING_STEPS, halting=False).cpu(),
    }
    times = race(work, rounds, results)
    (output, steps), median = results["halting"], {name: t["median"] for name, t in times.items()}
    return times | {
        "mean_steps": float(steps.mean()),
        "mean_slowest_steps": float(steps.max(1).mean()),
        "most_steps": int(steps.max()),
        "largest_difference": max(
            _agreement(output, results["torch_halting"]),
            _agreement(results["full_depth"][0], results["torch_full_depth"]),
        ),
        "vs_full_depth": median["full_depth"] / median["halting"],
        "torch_vs_full_depth": median["torch_full_depth"] / median["torch_halting"],
        "vs_torch": median["torch_halting"] / median["halting"],
    }
