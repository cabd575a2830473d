"""Call a network on the graphs that Python programs have."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Bool, Int

from clrs_stack.named import NamedGraph, from_python
from clrs_stack.networks import inference
from clrs_stack.networks.base import NEVER
from clrs_stack.traces import Algorithm, blank_outputs, hints_of


class Answers(NamedTuple):
    """What `model(graph)` returns for a stack model, with an entry for each graph of a batch.

    Attributes:
        answers: each graph's answer by the names of its nodes, as `adrnn solve` prints it.
        output: for each node of the batch, the node in it that the answer names, or -1 for none.
            This is the table's first output, which may also be a class, or one for each graph.
        steps: how many steps the network took.
        halted: whether it stopped by itself.
        history: with `record=True`, for each graph, every hint by name and `stack_depth`, with a
            row for each step.
    """

    answers: list[dict[str, Any]]
    output: Int[np.ndarray, " nodes"]
    steps: Int[np.ndarray, " graphs"]
    halted: Bool[np.ndarray, " graphs"]
    history: list[dict[str, np.ndarray]] | None


class Network(nnx.Module):
    """A subclass has `losses`, to train, and `begin` and `step`, to run."""

    most_nodes: ClassVar[float] = math.inf

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm, self.spec = nnx.static(algorithm), nnx.static(algorithm.spec)

    def __call__(
        self,
        problem: Any,
        *,
        max_steps: int | None = None,
        threshold: float | None = None,
        record: bool = False,
        driver: str | None = None,
    ) -> Answers:
        """Answer a `jraph.GraphsTuple`, a NetworkX graph, or a row of numbers.

        Args:
            threshold: the probability of halting over which it halts, in place of a half.
            record: whether to keep the `history`.
            driver: "plain" or "sparse", in place of the one that `choose_driver` picks.
        """
        rows, offset = [], 0
        for named in from_python(problem, self.spec):
            rows.append(self._answer(named, offset, max_steps, record, threshold, driver))
            offset += named.graph.n
        answers, outputs, steps, halted, history = zip(*rows, strict=True)
        kept = list(history) if record else None
        return Answers(list(answers), np.hstack(outputs), np.array(steps), np.array(halted), kept)

    def _answer(
        self,
        named: NamedGraph,
        offset: int,
        max_steps: int | None,
        record: bool,
        threshold: float | None,
        driver: str | None,
    ) -> tuple:
        spec, history = self.spec, {}
        if not named.graph.n:  # as a batch's padding may be
            outputs = blank_outputs(spec)
            shown, steps, halted = self.algorithm.shown(outputs, []), 0, True
        else:
            last, moments = inference.watch(
                self, named.graph, max_steps, NEVER * record, threshold, driver
            )
            outputs, steps, halted = last.outputs(spec), int(last.steps), bool(last.halted)
            shown = self.algorithm.shown(outputs, named.names)
            if record:
                trace = jax.tree.map(lambda *x: np.stack(x), *(x.snapshot for x in moments))
                history = hints_of(spec, trace)
                history["stack_depth"] = np.array([x.depth for x in moments])
        first = np.asarray(outputs[spec.outputs[0]], int)
        if not spec.classes_of(spec.outputs[0]):
            first = np.where(first < 0, -1, first + offset)
        return shown, first, steps, halted, history
