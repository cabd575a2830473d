"""Call a network on the graphs that Python programs have."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from flax import nnx
from jaxtyping import Bool, Int

from clrs_stack.named import from_python
from clrs_stack.networks import inference
from clrs_stack.traces import Algorithm


class Answers(NamedTuple):
    """What `model(graph)` returns for a stack model, with an entry for each graph of a batch.

    Attributes:
        answers: each graph's answer by the names of its nodes, as `adrnn solve` prints it.
        output: for each node of the batch, the node in it that the answer names, or -1 for none.
        steps: how many steps the network took.
        halted: whether it stopped by itself.
    """

    answers: list[dict[str, Any]]
    output: Int[np.ndarray, " nodes"]
    steps: Int[np.ndarray, " graphs"]
    halted: Bool[np.ndarray, " graphs"]


class Network(nnx.Module):
    """A subclass has `losses`, to train, and `begin` and `step`, to run."""

    most_nodes: ClassVar[float] = math.inf

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm, self.spec = nnx.static(algorithm), nnx.static(algorithm.spec)

    def __call__(self, problem: Any, *, max_steps: int | None = None) -> Answers:
        """Answer a `jraph.GraphsTuple`, a NetworkX graph, or a row of numbers."""
        rows, offset = [], 0
        for named in from_python(problem, self.spec):
            answer, steps, halted = np.zeros(0, int), 0, True  # a batch's padding may be empty
            if named.graph.n:
                last = inference.search(self, named.graph, max_steps)
                answer, steps, halted = last.answer, int(last.steps), bool(last.halted)
            output = np.where(answer < 0, -1, answer + offset)
            rows.append((self.algorithm.shown(answer, named.names), output, steps, halted))
            offset += named.graph.n
        answers, outputs, counts, halts = zip(*rows, strict=True)
        return Answers(list(answers), np.concatenate(outputs), np.array(counts), np.array(halts))
