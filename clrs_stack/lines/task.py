"""Learning to answer lines of tokens from their answers alone, as a task for the trainer."""

import dataclasses
import functools
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Int
from PIL import Image

from adrnn_jax.base.animation import gif
from adrnn_jax.base.files import read_text
from adrnn_jax.base.task import Facts, Requirements, Sets, Solved, Task
from clrs_stack.animation import MILLISECONDS, MOMENTS
from clrs_stack.lines import animation, files, inference
from clrs_stack.lines.bands import Bands
from clrs_stack.lines.coverage import Coverage
from clrs_stack.lines.keys import KEYS
from clrs_stack.lines.network import READERS, Network, StackRNN
from clrs_stack.lines.problems import PROBLEMS, Problem
from clrs_stack.lines.vocabulary import UNGRADED, Line, Vocabulary, Words, listed
from clrs_stack.stack import NOOP, POP, PUSH

MOST_KINDS = 4096  # of token, and of word in an answer
MOST_ANIMATED = 8  # lines of a file
IDLENESS_SHARE = 0.5  # of the search, over which that loss fades
WIDTH_STEP = 8  # a batch's width is a multiple of this, so that few shapes are compiled
MOST_SURVEYED = 1000  # generated batches, spread over the run
SURE = 0.9  # the least confidence of an answer that is sure


class Batch(NamedTuple):
    tokens: Int[np.ndarray, "batch width"]
    targets: Int[np.ndarray, "batch width"]
    lengths: Int[np.ndarray, " batch"]
    seeds: Int[np.ndarray, " batch"]


class SearchBatch(Batch):
    """A type of its own, so that each phase is compiled alone."""


class Lines(Task):
    config_keys, difficulty = KEYS, "tokens"

    @property
    def problem(self) -> Problem:
        return PROBLEMS[self.config.lines.problem]

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        if "tokens" not in (facts := self.facts):
            return self.problem.vocabulary
        return Vocabulary(tuple(facts["tokens"]), tuple(facts["answers"]), facts["several"])

    @property
    def label(self) -> str:
        config = self.config
        return f"{Path(config.train.data).stem or config.lines.problem}, {config.model.name}"

    def requirements(self) -> Requirements:
        config = self.config
        yield (
            "train.steps",
            config.train.steps > config.search.steps,
            f"over search.steps, which is {config.search.steps}",
        )

    def build(self, rngs: nnx.Rngs) -> Network:
        options, words = self.config.model.to_dict(), self.vocabulary
        reader = READERS[options.pop("name")](words.more + 1, **options, rngs=rngs)
        return Network(reader, words.end + words.several, rngs)

    def _drawn(
        self, step: int, examples: Sequence[Sequence[Line]] | None
    ) -> tuple[list[Line], random.Random]:
        """A step's lines, and its random stream."""
        config = self.config
        rng, size = random.Random(f"train {config.seed} {step}"), config.train.batch_size
        searching = step < config.search.steps
        if examples:
            band = 0 if searching else rng.randrange(1, len(examples[0]))
            lines = [examples[row][band] for row in range(size)]
        else:
            bounds = list(itertools.pairwise([0, *sorted(set(config.train.lengths))]))
            over, most = (0, config.search.length) if searching else rng.choice(bounds)
            lines = [self.problem.make(rng, rng.randint(over + 1, most)) for _ in range(size)]
        return lines, rng

    def batch(self, step: int, rows: range, examples: Sequence[Sequence[Line]] | None) -> Batch:
        config, words = self.config, self.vocabulary
        # Every process makes the whole batch, since its longest line sets the width.
        lines, rng = self._drawn(step, examples)
        lengths = np.array([words.steps(line) for line in lines], np.int32)
        width = -(-int(lengths.max()) // WIDTH_STEP) * WIDTH_STEP
        whole = (
            words.encode([line.tokens for line in lines], width),
            words.targets(lines, width),
            lengths,
            np.array([rng.getrandbits(31) for _ in lines], np.int32),
        )
        kind = SearchBatch if step < config.search.steps and config.model.name == "stack" else Batch
        return kind(*(x[rows] for x in whole))

    def loss(self, model: Any, batch: Batch, step: Array) -> tuple[Array, dict[str, Array]]:
        keys, search = jax.vmap(jax.random.key)(batch.seeds), self.config.search
        if isinstance(batch, SearchBatch):
            states = model.reader.search(batch.tokens, keys, search.depth)
            reader, lines = model.reader, (batch.tokens, batch.lengths)
            fading = jnp.maximum(1 - step / (IDLENESS_SHARE * search.steps), 0)
            discrete = (fading == 0) * reader.imbalance(*lines, discrete=True)
            imbalance, idleness = reader.imbalance(*lines) + discrete, reader.idleness(*lines)
            side_loss = (search.balance * imbalance + search.idleness * fading * idleness).mean()
        else:
            states, side_loss = model.reader(batch.tokens, keys), jnp.zeros(())
        logits, graded = model.head(states), batch.targets != UNGRADED
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.targets * graded)
        right = jnp.all(logits.argmax(-1) == batch.targets, 1, where=graded)
        loss = jnp.mean(losses, 1, where=graded).mean() + side_loss
        return loss, {"accuracy": right.mean()}

    def _generated(self, stream: str, length: int, count: int) -> list[Line]:
        rng = random.Random(f"{stream} {self.config.test.seed} {length}")
        return [self.problem.make(rng, length) for _ in range(count)]

    def test_sets(self) -> dict[str, list[Line]]:
        if self.config.train.data:
            return {}
        test = self.config.test
        sets = {f"{n} tokens": self._generated("test", n, test.examples) for n in test.lengths}
        for name, make in self.problem.benchmarks:
            rng = random.Random(f"test {test.seed} {name}")
            sets[name] = [make(rng) for _ in range(test.examples)]
        return sets

    def validation_sets(self) -> dict[str, list[Line]]:
        config = self.config
        length, count = 2 * max(config.train.lengths), config.validation.examples
        if config.train.data:
            return {}
        return {f"{length} tokens": self._generated("validation", length, count)}

    def _parse(self, path: Path, *, answered: bool) -> dict[int, Line]:
        """Until a run has surveyed its data, any word will do."""
        surveying = self.config.train.data and "tokens" not in self.facts
        known, ignored = None if surveying else self.vocabulary, self.config.lines.ignored or ()
        return files.parse(read_text(path, files.MOST_BYTES), ignored, known, answered=answered)

    def read(self, path: Path) -> list[Line]:
        return list(self._parse(path, answered=True).values())

    def identity(self, item: Line) -> tuple[bytes, bytes]:
        return " ".join(item.tokens).encode(), " ".join(item.answer).encode()

    def set_aside(self, item: Line) -> str | None:
        longest = self.config.train.longest
        return f"over {longest} tokens" if len(item.tokens) > longest else None

    def survey(self, train: Sequence[Line], sets: Sets) -> Facts:
        words, longest = Vocabulary.of(train), self.config.train.longest
        if all(len(line.tokens) == 1 for line in train):
            raise ValueError(f"every line has one token; {files.FORM}")
        if (kinds := max(len(words.tokens), len(words.answers))) > MOST_KINDS:
            raise ValueError(f"it has {kinds} kinds of word, over {MOST_KINDS}; {files.FORM}")
        if all(map(self.set_aside, train)):
            raise ValueError(f"it has no line of up to {longest} tokens; raise train.longest")
        return dataclasses.asdict(words)

    def survey_trained(self, model: Network, train: Sequence | None) -> Facts:
        steps = self.config.train.steps
        spread = range(0, steps, -(-steps // MOST_SURVEYED))
        generated = (line for step in spread for line in self._drawn(step, None)[0])
        lines = train.lines if isinstance(train, Bands) else generated
        coverage = Coverage.of((line.tokens for line in lines), self._by_token(model))
        return {"coverage": coverage._asdict()}

    def _judged(
        self, model: Network, lines: Sequence[Words], max_steps: int | None
    ) -> Iterator[tuple[inference.Answer, str]]:
        """Each line's answer, and why it is not sure, or "" if it is."""
        stored, operations = self.facts.get("coverage"), self._by_token(model)
        answers = inference.answer(model, self.vocabulary, lines, max_steps)
        for tokens, said in zip(lines, answers, strict=True):
            if stored and (novelty := Coverage(**stored).novelty(tokens, operations)):
                yield said._replace(confidence=0.0), novelty
            elif not stored:
                yield said, "the model has no record of its training lines; train it one more step"
            elif not said.halted:
                yield said, "the network did not finish its answer"
            elif self.verdict and not self.verdict.passed:
                yield said, "the model failed validation"
            else:
                yield said, f"the confidence is under {SURE}" * (said.confidence < SURE)

    def examples(self, items: Sequence[Line], training: bool) -> Sequence:
        return Bands(items, self.config.search.length) if training else items

    def describe(self, train: Sequence[Line], sets: Sets) -> str:
        words, lengths = self.vocabulary, [len(line.tokens) for line in train]
        return (
            f"Tokens, {min(lengths)} to {max(lengths)} in a line: {listed(words.tokens)}\n"
            f"Answers{', of several words' * words.several}: {listed(words.answers)}"
        )

    def score(self, model: Network, examples: Sequence[Line], max_steps: int | None) -> list[dict]:
        tokens = [line.tokens for line in examples]

        def right(said: inference.Answer, line: Line) -> bool:
            return said.halted and said.words == line.answer

        records = []
        for (said, doubt), line in zip(
            self._judged(model, tokens, max_steps), examples, strict=True
        ):
            record = {"steps": said.steps, "halted": said.halted, "reason": said.reason}
            record |= {"correct": right(said, line), "difficulty": len(line.tokens)}
            if "coverage" in self.facts:
                record |= {"sure": not doubt, "sure_but_wrong": not (doubt or record["correct"])}
            records.append(record)
        if isinstance(model.reader, StackRNN):
            zeroed = inference.answer(model, self.vocabulary, tokens, max_steps, zero_stack=True)
            for record, said, line in zip(records, zeroed, examples, strict=True):
                record["zeroed_stack_accuracy"] = right(said, line)
        return records

    def _operations(self, model: Network) -> np.ndarray:
        """For each kind of token."""
        kinds = np.arange(self.vocabulary.more + 1)
        if isinstance(model.reader, StackRNN):
            return np.asarray(model.reader.operations(jnp.asarray(kinds)))
        return np.full_like(kinds, NOOP)

    def _by_token(self, model: Network) -> dict[str, int]:
        return dict(zip(self.vocabulary.tokens, self._operations(model).tolist(), strict=False))

    def _frames(self, model: Network, tokens: Words, steps: int, count: int) -> list[Image.Image]:
        words = self.vocabulary
        numbers = words.encode([tokens[:steps]], inference.width_for(steps))
        classes = np.asarray(inference.likeliest(model, numbers)[0])[0, :steps]
        read = [(*words.tokens, "more?")[x] for x in numbers[0, :steps]]
        guesses = [(*words.answers, "the end")[x] for x in classes]
        operations = self._operations(model)[numbers[0, :steps]].tolist()
        return animation.frames(read, operations, guesses, count)

    def solve(self, model: Network, source: Any, max_steps: int | None) -> Solved:
        places: list[dict[str, int]] = [{}]
        if isinstance(source, Path):
            numbered = self._parse(source, answered=False)
            places, lines = [{"line": n} for n in numbered], [x.tokens for x in numbered.values()]
        elif isinstance(source, list | tuple):
            text, ignored = " ".join(map(str, source)), self.config.lines.ignored or ()
            lines = [files.tokens_in(text, "the list", ignored, self.vocabulary)]
        else:
            raise ValueError("give a file of lines, or a list of tokens")
        operations = self._by_token(model)
        found = {
            name: [token for token, x in operations.items() if x == wanted]
            for name, wanted in [("pushes", PUSH), ("pops", POP)]
        }
        solutions = []
        for i, (said, doubt) in enumerate(self._judged(model, lines, max_steps)):
            answer = {**places[i], "output": " ".join(said.words), **said._asdict()}
            answer |= {"sure": not doubt, "why_not_sure": doubt, **found}
            del answer["words"]
            drawn = {}
            if i < MOST_ANIMATED:
                frames = self._frames(model, lines[i], said.steps, MOMENTS)
                drawn["stack.gif"] = gif(frames, milliseconds=MILLISECONDS)
            solutions.append((answer, drawn))
        return solutions

    def film(self, model: Network, line: Line) -> list[tuple[str, np.ndarray]]:
        frames = self._frames(model, line.tokens, self.vocabulary.steps(line), 4)
        return [(f"picture {i}", np.asarray(frame)) for i, frame in enumerate(frames, 1)]

    def program(self, model: Network) -> tuple[Callable[..., dict[str, Array]], tuple]:
        tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, length"), np.int32)
        return lambda tokens: {"logits": model(tokens)}, (tokens,)
