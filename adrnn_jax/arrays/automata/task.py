"""A rule in the place of a model of `fit`: it answers, is validated and is sure as a model is."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from flax import nnx
from jaxtyping import Int8

from adrnn_jax.arrays.automata import exports
from adrnn_jax.arrays.automata.formulas import Formula
from adrnn_jax.arrays.automata.rule import Automaton, Rule
from adrnn_jax.arrays.automata.running import BITS, ODD, SYMBOL, holds, started
from adrnn_jax.arrays.layout import Layout
from adrnn_jax.arrays.sure import Checks, Map
from adrnn_jax.arrays.task import Arrays
from adrnn_jax.base.files import listed
from adrnn_jax.base.slices import run_in_slices
from adrnn_jax.base.task import EMPTY, Solved
from adrnn_jax.cellular import Run
from adrnn_jax.halting.step import Reason
from adrnn_jax.halting.stream import Answers
from adrnn_jax.supervised.examples import UNGRADED, Example
from adrnn_jax.supervised.heads import position_record
from adrnn_jax.supervised.watching import thinned
from adrnn_jax.vision.pictures import FRAMES

# A class by its place in the layout's, or that place inverted if the state was never seen at rest.
Output = Int8[np.ndarray, "*answer"]


class RuleLayout(Layout):
    """It takes larger inputs, and leaves them in as few bytes as they came in."""

    most_positions = 8192**2

    def _known(self, x: np.ndarray, name: str) -> np.ndarray:
        known = sum(np.count_nonzero(x == symbol) for symbol in self.symbols or ())
        return x if known == x.size and x.dtype.kind in "iu" else super()._known(x, name)


def _started(automaton: Automaton, x: np.ndarray) -> Run:
    """Symbol by symbol, since a search or a lookup would take eight bytes for each position."""
    places = np.zeros(x.shape, np.uint8)
    for symbol in automaton.symbols[1:]:
        places += x >= symbol
    return started(automaton.sweeps, automaton.start, np.atleast_2d(places)[None])


def _true(formula: Formula, symbol: int, state: int) -> bool:
    own = np.array(symbol << SYMBOL | state, np.uint16), len(formula)
    return any(all(holds(x, *own) == value for x, value in term) for term in formula[symbol])


@functools.lru_cache(8)
def _outputs(automaton: Automaton) -> Int8[np.ndarray, " numbers"]:
    table = np.zeros((4, 2 ** (ODD - SYMBOL), BITS + 1), np.int8)  # by parity, symbol and state
    for symbol, state in np.ndindex(len(automaton.symbols), 2**automaton.bits):
        rank = [*(_true(x, symbol, state) for x in automaton.answers), True].index(True)
        place = sorted(automaton.classes).index(automaton.classes[rank])
        table[:, symbol, state] = place if state in automaton.known[symbol] else ~place
    return table.ravel()


def _classes(output: Output) -> Output:
    return np.maximum(output, ~output)


def _watch(rule: Rule, x: np.ndarray, cap: int, frames: int) -> tuple[Answers, dict[int, Any]]:
    automaton, table = rule.automaton, _outputs(rule.automaton)
    (numbers,) = (run := _started(automaton, x)).states

    def frame() -> np.ndarray:
        shown = _classes(table[thinned(numbers)]) / (len(automaton.classes) - 1)
        return shown[0] if automaton.axes == 1 else shown

    activity = run_in_slices(run.until, frame, cap, frames) if frames else {}
    steps, halted = run.until(cap)
    output = table[numbers].reshape(x.shape)
    if automaton.one_label:
        order, classes = (
            np.searchsorted(sorted(automaton.classes), automaton.classes),
            _classes(output),
        )
        first = np.int8(next(place for place in order if (classes == place).any()))
        output = np.asarray(~first if (output < 0).any() else first)
    reason = Reason.HALTED if halted else Reason.CAP
    return Answers(output, *map(np.asarray, (steps, halted, reason))), activity  # type: ignore[arg-type]


def _answer_each(
    rule: Rule, inputs: Sequence[np.ndarray], cap: Callable[[np.ndarray], int]
) -> Iterator[Answers]:
    return (_watch(rule, x, cap(x), 0)[0] for x in inputs)


class RuleChecks(Checks):
    """An answer is clear if training examples came to rest in each of its states."""

    spreads = ()  # it has no weights to disturb

    def lead(self, output: Output) -> Any:
        return np.where(output < 0, -np.inf, np.inf)

    def _unclear(self, x: Any, logits: Output) -> Map:
        return logits < 0

    def _changed(self, x: Any, logits: Output, second: Output, batch_axes: int = 0) -> Map:
        return logits != self._mirrored(second, answer=True)

    def _floors(self, examples: Sequence[Example], answers: Sequence[Answers]) -> list[float]:
        return [0.0]


class Extracted(Arrays):
    """Its facts are a model's, with the automaton as "rule"."""

    score_options = solve_options = EMPTY
    answer_each = staticmethod(_answer_each)  # type: ignore[assignment]

    @functools.cached_property
    def layout(self) -> Any:
        model = Arrays(self.config)
        model.facts = {key: x for key, x in self.facts.items() if key != "rule"}
        return RuleLayout(*model.layout)

    @property
    def checks(self) -> Checks:
        return RuleChecks(**vars(super().checks))

    def build(self, rngs: nnx.Rngs) -> Any:
        return Rule(Automaton.from_json(self.facts["rule"]))

    def _labels(self, output: Output) -> Output:
        return _classes(output)

    def _named(self, places: np.ndarray) -> np.ndarray:
        classes = self.layout.classes
        return np.array(classes, np.min_scalar_type(-1 - max(classes)))[places]

    def record(self, model: Any, logits: Output, example: Example) -> dict[str, Any]:
        right = _classes(logits) == example.y
        one_label = self.layout.one_label
        return {"correct": right} if one_label else position_record(right[example.y != UNGRADED])

    def watch(
        self, model: Any, x: np.ndarray, max_steps: int | None, frames: int = FRAMES, **_: Any
    ) -> tuple[Answers, dict[int, np.ndarray]]:
        return _watch(model, x, self._cap(max_steps, x), frames)

    def frames(self, x: Any, search: Sequence[np.ndarray]) -> list:
        return super().frames(thinned(x), search)

    def after_steps(
        self, model: Any, x: Any, steps: np.ndarray, decoded: bool = False
    ) -> np.ndarray:
        """The bits after each of `steps`."""
        run = _started(model.automaton, x)
        states = np.stack([run.states[0].copy() for step in steps if run.until(int(step))])
        return states[..., None] >> np.arange(model.bits) & 1

    def solve(self, model: Any, source: Any, max_steps: int | None, **options: Any) -> Solved:
        ((line, written),) = super().solve(model, source, max_steps, **options)
        line.pop("probability", None)  # of one label, which only logits have
        return [(line, written)]

    def source(self, model: Any, suffix: str) -> str:
        if suffix not in exports.WRITERS:
            raise ValueError(f"a rule is exported as {listed(exports.WRITERS)}; end the file so")
        return exports.WRITERS[suffix](model.automaton, self.step_limit)
