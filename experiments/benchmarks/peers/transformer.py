"""The benchmark's peer for tokens: a Universal Transformer in PyTorch, from a JAX layer's weights.

Like the usual ports, it computes every token at every step, masks the halted ones, and stops when
all have halted. `decode` is the same layer, made causal, with a cache for each step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers import DEVICE, layer_norm, linear, tensor
from benchmarks.timing import Work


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

    def project(self, x: Tensor, signal: Tensor) -> list[Tensor]:
        normed = self.attention_norm(x + signal)
        return [f(normed).unflatten(2, (self.heads, -1)).transpose(1, 2) for f in self.projections]

    def block(self, x: Tensor, signal: Tensor) -> Tensor:
        return self.attend(x, *self.project(x, signal))

    def attend(self, x: Tensor, *split: Any) -> Tensor:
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

    @torch.inference_mode()
    def decode(self, tokens: Tensor, max_steps: int, halting: bool) -> Tensor:
        """One token at a time. Attention reads only the part of the cache that is filled."""
        batch, length, features = tokens.shape
        signals = _sinusoids(torch.arange(length + max_steps, device=tokens.device), features)
        shape = 2, max_steps, batch, self.heads, length, features // self.heads
        keys, values = tokens.new_zeros(shape)

        def step(x: Tensor, signal: Tensor, t: int, place: int) -> Tensor:
            query, key, value = self.project(x, signal)
            keys[t, :, :, place], values[t, :, :, place] = key[:, :, 0], value[:, :, 0]
            return self.attend(x, query, keys[t, :, :, : place + 1], values[t, :, :, : place + 1])

        def to_the_cap(x: Tensor, place: int) -> Tensor:
            for t in range(max_steps):
                x = step(x, signals[place] + signals[t], t, place)
            return x

        def until_halted(x: Tensor, place: int) -> Tensor:
            mix, mass = torch.zeros_like(x), torch.zeros_like(x[..., :1])
            steps = torch.zeros_like(x[..., 0], dtype=torch.long)
            for t in range(max_steps):
                signal = signals[place] + signals[steps]
                if not (running := mass < self.threshold).any():
                    _, key, value = self.project(x, signal)
                    keys[t:, :, :, place], values[t:, :, :, place] = key[:, :, 0], value[:, :, 0]
                    break
                score = self.head(x) * running
                x = torch.where(running, step(x, signal, t, place), x)
                last = running & ((mass + score >= self.threshold) | (t + 1 == max_steps))
                mix = mix + torch.where(last, 1 - mass, score) * x
                mass, steps = mass + score, steps + running[..., 0]
            return mix

        think = until_halted if halting else to_the_cap
        return torch.cat([think(tokens[:, i : i + 1], i) for i in range(length)], 1)


def _peers(layer: Any) -> dict[str, Transformer]:
    eager, compiled = (Transformer(layer).to(DEVICE) for _ in range(2))
    compiled.block = torch.compile(compiled.block, dynamic=False)  # type: ignore[method-assign]
    return {"torch": eager, "torch_compiled": compiled}


def inference(layer: Any, h0: Any, cap: int) -> dict[str, Work]:
    given = tensor(h0).to(DEVICE)

    def work(peer: Transformer) -> Work:
        return torch.no_grad()(lambda: peer(given, cap).cpu().numpy())

    return {name: work(peer) for name, peer in _peers(layer).items()}


def generation(layer: Any, h0: Any, cap: int) -> dict[str, Work]:
    peer, given = Transformer(layer).to(DEVICE), tensor(h0).to(DEVICE)
    return {
        "torch_halting": lambda: peer.decode(given, cap, halting=True).cpu().numpy(),
        "torch_full_depth": lambda: peer.decode(given, cap, halting=False).cpu().numpy(),
    }
