"""The benchmark's row for halting by token: only the running tokens, against masking them."""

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


def _layer_and_tokens(batch: int) -> tuple[adrnn_jax.ACT, jax.Array]:
    """Random weights, but for one feature, which no step changes and which is a token's logit."""
    rngs = nnx.Rngs(0)
    cell = adrnn_jax.UniversalTransformerCell(FEATURES, HEADS, rngs=rngs)
    layer = adrnn_jax.ACT(cell, head_features=1, initial_bias=0.0, per_position=True, rngs=rngs)
    for writer in (cell.out, cell.narrow):
        writer.kernel[...] = writer.kernel[...].at[:, 0].set(0)
    layer.head.conv.kernel[...] = jnp.eye(FEATURES, 1)
    layer.head.dense.kernel[...] = jnp.ones((1, 1))
    # Geometric, so that few take long, and with a mean just over a quarter of the most.
    steps = np.random.default_rng(0).geometric(0.16, (batch, TOKENS)).clip(max=MOST_STEPS)
    score = 0.995 / steps
    h0 = jax.random.normal(jax.random.key(0), (batch, TOKENS, FEATURES))
    return layer, h0.at[..., 0].set(np.log(score / (1 - score)))


def tokens(batch: int, rounds: int) -> dict[str, Any]:
    layer, h0 = _layer_and_tokens(batch)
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
    ours, *others = (np.asarray(one()) for one in work.values())
    difference = max(float(abs(ours - x).max() / abs(ours).max()) for x in others)
    if not difference < (1e-4 if TORCH_DEVICE == "cpu" else 5e-2):
        raise SystemExit(f"the transformers' outputs differ by {difference}")
    steps, times = layer(h0, max_steps=MOST_STEPS).steps, race(work, rounds)
    ratios = {name: t["median"] / times["running_only"]["median"] for name, t in times.items()}
    return times | {
        "mean_steps": float(steps.mean()),
        "most_steps": int(steps.max()),
        "largest_difference": difference,
        "vs_masked": ratios["masked"],
        "vs_torch": min(ratios["torch"], ratios["torch_compiled"]),
    }
