"""The benchmark's peer: LocRNN with ACT in plain PyTorch, built from a JAX network's weights."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adrnn_jax.pathfinder.network import GaborStem, gabor_bank
from benchmarks.peers import DEVICE, adam, gradient_pair, tensor, those_that_run
from benchmarks.timing import Work

POOLS = {"max": nn.AdaptiveMaxPool2d, "mean": nn.AdaptiveAvgPool2d}


def _conv(source: Any) -> nn.Conv2d:
    kernel = tensor(source.kernel)
    kernel = kernel[None, None] if kernel.ndim == 2 else kernel
    size, _, inputs, outputs = kernel.shape
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    conv.load_state_dict({"weight": kernel.permute(3, 2, 0, 1), "bias": tensor(source.bias)})
    return conv


class PixelNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _norm(source: Any, groups: int = 1) -> nn.Module:
    size, by_pixel = source.scale.size, source.axes == (-1,)
    norm = PixelNorm(size) if by_pixel else nn.GroupNorm(groups, size)
    norm.load_state_dict({"weight": tensor(source.scale), "bias": tensor(source.bias)})
    return norm


class SpaceToDepth(nn.Module):
    def __init__(self, block: int) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor) -> Tensor:
        if spare := -x.shape[2] % self.block:
            x = functional.pad(x, (0, spare, 0, spare))
        squares = (
            x.permute(0, 2, 3, 1).unflatten(2, (-1, self.block)).unflatten(1, (-1, self.block))
        )
        return squares.transpose(2, 3).flatten(3).permute(0, 3, 1, 2)


def _stem(source: Any) -> nn.Module:
    if isinstance(source, GaborStem):
        return Gabor(source)
    pairs = zip(source.strides, source.convs, strict=True)
    return nn.Sequential(*(nn.Sequential(SpaceToDepth(n), _conv(x), nn.ReLU()) for n, x in pairs))


def _head(source: Any) -> nn.Sequential:
    pool = POOLS[getattr(source, "pool", "max")](1)
    return nn.Sequential(_conv(source.conv), pool, _conv(source.dense), nn.Flatten(0))


class Gabor(nn.Module):
    bank: Tensor

    def __init__(self, source: GaborStem) -> None:
        super().__init__()
        self.register_buffer(
            "bank", tensor(gabor_bank(source.features, source.size)).permute(3, 2, 0, 1)
        )
        self.norm = _norm(source.norm, source.features)
        self.pool = nn.MaxPool2d(source.pool_size, 2, padding=source.pool_size - 2)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.interpolate(x, (160, 160), mode="bilinear", antialias=True)
        x = functional.conv2d(functional.pad(x, (4, 5, 4, 5)), self.bank, stride=2)
        return self.pool(self.norm(x).relu())


class Population(nn.Module):
    def __init__(self, source: Any, lateral: Any) -> None:
        super().__init__()
        self.input_gate = nn.Sequential(_conv(source.input_gate), _norm(source.input_gate_norm))
        self.state_gate = nn.Sequential(_conv(source.state_gate), _norm(source.state_gate_norm))
        self.feedforward, self.lateral = _conv(source.feedforward), _conv(lateral)
        self.norm = _norm(source.norm)

    def forward(self, state: Tensor, both: Tensor, input_gate: Tensor, drive: Tensor) -> Tensor:
        gate = torch.sigmoid(input_gate + self.state_gate(state))
        return self.norm(torch.lerp(state, (drive + self.lateral(both)).relu(), gate)).relu()


class Step(nn.Module):
    """Apart from the loop, so that `torch.compile` compiles one step and not twelve."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        sources = zip(layer.cell.populations, layer.cell.lateral.convs, strict=True)
        self.long, self.short = (Population(*source) for source in sources)
        self.head = _head(layer.head)

    def forward(self, long: Tensor, short: Tensor, drives: list[Tensor]) -> tuple[Tensor, ...]:
        both = torch.cat([long, short], 1)
        score = self.head(long).sigmoid()
        return self.long(long, both, *drives[:2]), self.short(short, both, *drives[2:]), score


class Peer(nn.Module):
    """A PathFinder or maze network. Like the authors' program, it runs every step."""

    def __init__(self, model: Any, steps: int) -> None:
        super().__init__()
        self.stem, self.step, readout = _stem(model.stem), Step(model.layer), model.readout
        pooled = hasattr(readout, "dense")
        self.readout = (
            _head(readout) if pooled else nn.Sequential(_conv(readout.conv), nn.Flatten(0, 1))
        )
        self.epsilon, self.steps = model.layer.epsilon, steps
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the remainders."""
        h0 = self.stem(images.permute(0, 3, 1, 2) / 255).contiguous(
            memory_format=torch.channels_last
        )
        populations = self.step.long, self.step.short
        drives = [term(h0) for p in populations for term in (p.input_gate, p.feedforward)]
        long = short = mix = torch.zeros_like(drives[0])
        mass = remainder = h0.new_zeros(len(h0), dtype=torch.float32)
        for t in range(1, self.steps + 1):
            long, short, score = self.step(long, short, drives)
            running = mass < 1 - self.epsilon
            last = running & ((mass + score >= 1 - self.epsilon) | (t == self.steps))
            remainder = torch.where(last, 1 - mass, remainder)
            mix = mix + torch.where(last, 1 - mass, score * running)[:, None, None, None] * long
            mass = mass + score
        return self.readout(mix), remainder


def _given(batch: dict[str, np.ndarray], key: str) -> Tensor:
    return torch.from_numpy(batch[key]).to(DEVICE)


def _loss(peer: Any, batch: dict[str, np.ndarray]) -> Tensor:
    logits, remainders = peer(_given(batch, "x"))
    error = functional.binary_cross_entropy_with_logits(logits, _given(batch, "y").float())
    return error + 0.01 * remainders.mean()


def gradients(model: Any, ours: Any, batch: dict[str, np.ndarray], steps: int) -> tuple[list, list]:
    _loss(peer := Peer(model, steps).to(DEVICE), batch).backward()
    return gradient_pair(Peer(ours, steps), peer)


def contestants(
    model: Any, batch: dict[str, np.ndarray], steps: int, learning_rate: float = 1e-4
) -> dict[str, tuple[Work, Work]]:
    """Inference and a step of training: eager, compiled, and on a GPU as CUDA graphs."""

    def work(compiled: bool = False, graphed: bool = False) -> tuple[Work, Work]:
        peer: Any = Peer(model, steps).to(DEVICE)
        if compiled:
            peer.step.compile(dynamic=False)
        if graphed:
            peer = torch.cuda.make_graphed_callables(peer, (_given(batch, "x"),))
        optimizer = adam(peer, learning_rate)

        @torch.no_grad()
        def infer() -> np.ndarray:
            return peer(_given(batch, "x"))[0].cpu().numpy()

        def train() -> float:
            optimizer.zero_grad()
            (loss := _loss(peer, batch)).backward()
            optimizer.step()
            return loss.item()

        if compiled or graphed:
            infer(), train()
        return infer, train

    torch.compiler.reset()
    makers = {"torch_compiled": lambda: work(compiled=True)}
    if DEVICE == "cuda":
        makers["torch_graphed"] = lambda: work(graphed=True)
        makers["torch_compiled_and_graphed"] = lambda: work(compiled=True, graphed=True)
    return {"torch": work()} | those_that_run(makers)
