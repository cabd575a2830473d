"""The benchmark's peer for tokens: a Universal Transformer in PyTorch, from a JAX layer's weights.

Like the usual ports, it computes every token at every step, masks the halted ones, and stops when
all have halted.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_peer import layer_norm, linear


def _sinusoids(at: Tensor, features: int) -> Tensor:
    angles = at[..., None] * 1e4 ** (-torch.arange(0, features, 2, device=at.device) / features)
    return torch.cat([angles.sin(), angles.cos()], -1)


class Transformer(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        cell, self.threshold = layer.cell, 1 - layer.epsilon
        self.heads, self.out = cell.heads, linear(cell.out)
        self.projections = nn.ModuleList(map(linear, (cell.query, cell.key, cell.value)))
        self.attention_norm = layer_norm(cell.attention_norm)
        self.feedforward = nn.Sequential(
            layer_norm(cell.norm), linear(cell.widen), nn.ReLU(), linear(cell.narrow)
        )
        self.head = nn.Sequential(linear(layer.head.conv), linear(layer.head.dense), nn.Sigmoid())

    def block(self, x: Tensor, signal: Tensor) -> Tensor:
        normed = self.attention_norm(x + signal)
        split = (f(normed).unflatten(2, (self.heads, -1)).transpose(1, 2) for f in self.projections)
        x = x + self.out(functional.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2))
        return x + self.feedforward(x)

    def forward(self, x: Tensor, max_steps: int) -> Tensor:
        places = _sinusoids(torch.arange(x.shape[1], device=x.device), x.shape[2])
        mix, mass, steps = map(torch.zeros_like, (x, x[..., :1], x[..., :1]))
        for t in range(1, max_steps + 1):
            if not (running := mass < self.threshold).any():
                break
            score = self.head(x) * running
            x = torch.where(
                running, self.block(x, places + _sinusoids(steps[..., 0], x.shape[2])), x
            )
            last = running & ((mass + score >= self.threshold) | (t == max_steps))
            mix = mix + torch.where(last, 1 - mass, score) * x
            mass, steps = mass + score, steps + running
        return mix
