"""The benchmark's peer for the call stack: the paper's MPNN in PyTorch, from our weights."""

from typing import Any

import jax
import torch
from torch import Tensor, nn

from benchmarks.peers import COMPILE_MODE, DEVICE, adam, gradient_pair, layer_norm, linear, tensor
from benchmarks.timing import Work
from clrs_stack.stack import NOOP

Hints = list[Tensor]  # states, pointers, scalars and operation, each with the batch first


def _mlp(source: Any) -> nn.Sequential:
    return nn.Sequential(linear(source.layers[0]), nn.ReLU(), linear(source.layers[2]))


class Step(nn.Module):
    """For graphs without padding, and a graph-level stack."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        processor = model.processor
        outer = "node_encoder", "graph_encoder", "node_decoder", "graph_decoder"
        inner = "sender", "receiver", "context", "own", "heard"
        self.linear = nn.ModuleDict(
            {name: linear(getattr(model, name)) for name in outer}
            | {name: linear(getattr(processor, name)) for name in inner}
        )
        self.message, self.writer = _mlp(processor.message), _mlp(model.writer)
        self.edge, self.norm = nn.Parameter(tensor(processor.edge)), layer_norm(processor.norm)

    def forward(self, position: Tensor, adjacency: Tensor, hints: Hints, top: Tensor) -> Hints:
        """The logits of the hints, and a frame."""
        f, (states, pointers, scalars, operation) = self.linear, hints
        nodes = f["node_encoder"](torch.cat([position[..., None] - 0.5, states, pointers.mT], 2))
        context = f["graph_encoder"](torch.cat([scalars, operation, top], 1))
        own = f["receiver"](nodes) + f["context"](context)[:, None]
        terms = f["sender"](nodes)[:, None] + own[:, :, None] + adjacency[..., None] * self.edge
        heard = self.message(terms.relu()).max(2).values
        processed = self.norm((f["own"](nodes) + f["heard"](heard)).relu())
        both = torch.cat([nodes, processed], 2)
        whole = torch.cat([both.amax(1), context], 1)
        of_nodes, of_graph = f["node_decoder"](both), f["graph_decoder"](whole)
        logits = [of_nodes[..., :3], of_nodes[..., 3:].mT, of_graph[:, 3:], of_graph[:, :3]]
        return [*logits, self.writer(processed).amax(1)]


def loss(step: Any, position: Tensor, adjacency: Tensor, trace: Hints, forced: Tensor) -> Tensor:
    """`trace` is as probabilities, by step, and opens with the blank snapshot."""
    steps, batch = forced.shape
    hints, total = [x[0] for x in trace], position.new_zeros(())
    frames = position.new_zeros(batch, position.shape[1] + 2, step.writer[2].out_features)
    rows, depth = torch.arange(batch), torch.zeros(batch, dtype=torch.long, device=position.device)
    for t in range(steps):
        *logits, frame = step(position, adjacency, hints, frames[rows, depth])
        frames = frames.index_put((rows, depth + 1), frame)
        depth = (depth + logits[3].argmax(1) - NOOP).clamp(0, position.shape[1])
        true = [x[t + 1] for x in trace]
        states, pointers, operation = (
            -(true[i] * logits[i].log_softmax(-1)).sum(-1) for i in (0, 1, 3)
        )
        errors = states.mean(1) + pointers.sum(1) + (logits[2] - true[2]).square().sum(1)
        total = total + (errors + operation).mean() / steps
        guessed = [x if i == 2 else x.softmax(-1) for i, x in enumerate(logits)]
        hints = [
            torch.where(forced[t].reshape(-1, *[1] * (x.ndim - 1)), x, guess)
            for x, guess in zip(true, guessed, strict=True)
        ]
    return total


def _arguments(given: Any) -> tuple:
    inputs, trace, forced = jax.tree.map(lambda x: tensor(x).to(DEVICE), given)
    return inputs.position, inputs.adjacency, [x.transpose(0, 1) for x in trace[:4]], forced.T


def gradients(model: Any, ours: Any, given: Any) -> tuple[list, list]:
    loss(step := Step(model).to(DEVICE), *_arguments(given)).backward()
    return gradient_pair(Step(ours), step)


def contestants(model: Any, given: Any) -> dict[str, Work]:
    arguments = _arguments(given)

    def trainer(compiled: bool) -> Work:
        optimizer = adam(step := Step(model).to(DEVICE), 1e-3)
        if compiled:
            step.compile(dynamic=False, mode=COMPILE_MODE)

        def train() -> float:
            optimizer.zero_grad()
            (value := loss(step, *arguments)).backward()
            torch.nn.utils.clip_grad_norm_(step.parameters(), 1.0)
            optimizer.step()
            return value.item()

        return train

    return {"torch": trainer(False), "torch_compiled": trainer(True)}
