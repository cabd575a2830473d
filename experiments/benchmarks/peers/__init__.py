"""The same networks in PyTorch, built from our weights, and given all that makes PyTorch fast."""

import sys
from collections.abc import Callable
from typing import Any

import loky
import numpy as np
import torch
from torch import Tensor, nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
COMPILE_MODE = "reduce-overhead" if DEVICE == "cuda" else None  # which means CUDA graphs

torch.set_num_threads(loky.cpu_count())  # XLA has a thread for each core
torch.backends.cudnn.benchmark = True
torch.set_float32_matmul_precision("high" if DEVICE == "cuda" else "highest")  # TF32, as in JAX


def tensor(array: Any) -> Tensor:
    return torch.from_numpy(np.array(array[...]))


def linear(source: Any) -> nn.Linear:
    layer = nn.Linear(*source.kernel.shape)
    layer.load_state_dict({"weight": tensor(source.kernel).T, "bias": tensor(source.bias)})
    return layer


def layer_norm(source: Any) -> nn.LayerNorm:
    norm = nn.LayerNorm(source.scale.size, source.epsilon)
    norm.load_state_dict({"weight": tensor(source.scale), "bias": tensor(source.bias)})
    return norm


def adam(module: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(module.parameters(), learning_rate, fused=True)


def gradient_pair(ours: nn.Module, theirs: nn.Module) -> tuple[list, list]:
    """`ours` is built from our gradient as if that were weights. `theirs` has had a backward."""
    grads = [torch.zeros_like(x) if x.grad is None else x.grad for x in theirs.parameters()]
    return [x.detach().numpy() for x in ours.parameters()], [x.cpu().numpy() for x in grads]


def those_that_run(makers: dict[str, Callable[[], Any]]) -> dict[str, Any]:
    """Compiling needs tools that a machine may lack. Each maker makes a first call."""
    made = {}
    for name, make in makers.items():
        try:
            made[name] = make()
        except RuntimeError as error:
            print(f"{name} does not work here: {error}", file=sys.stderr)
    return made
