"""Learning to answer lines of tokens from their answers alone, as a task for the trainer."""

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
from ml_collections import ConfigDict
from PIL import Image

from adrnn_jax.base.animation import gif
from clrs_stack.animation import MILLISECONDS, MOMENTS
from clrs_stack.lines import animation, files, inference
from clrs_stack.lines.bands import Bands
from clrs_stack.lines.keys import KEYS
from clrs_stack.lines.network import READERS, Network, StackRNN
from clrs_stack.lines.problems import PROBLEMS
from clrs_stack.lines.vocabulary import UNGRADED, Line, Vocabulary, Words, listed
from clrs_stack.stack import NOOP, POP, PUSH

MOST_KINDS = 4096  # of token, and of word in an answer
MOST_ANIMATED = 8  # lines of a file
IDLENESS_SHARE = 0.5  # of the search, over which that loss fades
WIDTH_STEP = 8  # a batch's width is a multiple of this, so that few shapes are compiled


class Batch(NamedTuple):
    tokens: Int[np.ndarray, "batch width"]
    targets: Int[np.ndarray, "batch width"]
    lengths: Int[np.ndarray, " batch"]
    seeds: Int[np.ndarray, " batch"]


class SearchBatch(Batch):
    """A type of its own, so that each phase is compiled alone."""


class Lines:
    config_keys, difficulty = KEYS, "tokens"

    def __init__(self, config: ConfigDict) -> None:
        self.config, lines = config, config.lines
        self.problem, self.ignored = PROBLEMS[lines.problem], lines.ignored or ()
        self.vocabulary = self.problem.vocabulary
        if lines.tokens and lines.answers:
            self.vocabulary = Vocabulary(tuple(lines.tokens), tuple(lines.answers), lines.several)

    @property
    def label(self) -> str:
        config = self.config
        return f"{Path(config.train.data).stem or config.lines.problem}, {config.model.name}"

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        config = self.config
        fits = bool(config.train.data) or self.vocabulary == self.problem.vocabulary
        yield "lines.tokens", fits, "None, unless there is train.data"
        yield (
            "train.steps",
            config.train.steps > config.search.steps,
            f"over search.steps, which is {config.search.steps}",
        )

    def build(self, rngs: nnx.Rngs) -> Network:
        options, words = self.config.model.to_dict(), self.vocabulary
        reader = READERS[options.pop("name")](words.more + 1, **options, rngs=rngs)
        return Network(reader, words.end + words.several, rngs)

    def batch(self, step: int, rows: range, examples: Sequence[Sequence[Line]] | None) -> Batch:
        config, words = self.config, self.vocabulary
        rng, size = random.Random(f"train {config.seed} {step}"), config.train.batch_size
        searching = step < config.search.steps
        # Every process makes the whole batch, since its longest line sets the width.
        if examples:
            band = 0 if searching else rng.randrange(1, len(examples[0]))
            lines = [examples[row][band] for row in range(size)]
        else:
            bounds = list(itertools.pairwise([0, *sorted(set(config.train.lengths))]))
            over, most = (0, config.search.length) if searching else rng.choice(bounds)
            lines = [self.problem.make(rng, rng.randint(over + 1, most)) for _ in range(size)]
        lengths = np.array([words.steps(line) for line in lines], np.int32)
        width = -(-int(lengths.max()) // WIDTH_STEP) * WIDTH_STEP
        whole = (
            words.encode([line.tokens for line in lines], width),
            words.targets(lines, width),
            lengths,
            np.array([rng.getrandbits(31) for _ in lines], np.int32),
        )
        kind = SearchBatch if searching and config.model.name == "stack" else Batch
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
        test = self.config.test
        lengths = () if self.config.train.data else test.lengths
        return {f"{n} tokens": self._generated("test", n, test.examples) for n in lengths}

    def validation_sets(self) -> dict[str, list[Line]]:
        config = self.config
        length, count = 2 * max(config.train.lengths), config.validation.examples
        if config.train.data:
            return {}
        return {f"{length} tokens": self._generated("validation", length, count)}

    def read(self, path: Path) -> list[Line]:
        return files.parse(files.text_of(path), self.ignored, self.vocabulary, answered=True)

    def split(self, path: Path) -> tuple[dict[str, Any], Bands, dict[str, Sequence]]:
        """A line that is held out is not trained on, however often the file repeats it."""
        config, most = self.config, self.config.test.examples
        lines = files.parse(files.text_of(path), self.ignored, None, answered=True)
        words = Vocabulary.of(lines)
        if all(len(line.tokens) == 1 for line in lines):
            raise ValueError(f"every line has one token; {files.FORM}")
        if (kinds := max(len(words.tokens), len(words.answers))) > MOST_KINDS:
            raise ValueError(f"it has {kinds} kinds of word, over {MOST_KINDS}; {files.FORM}")
        longest = config.train.longest
        short = [line for line in lines if len(line.tokens) <= longest]
        longer = [line for line in lines if len(line.tokens) > longest]
        distinct = list(dict.fromkeys(short))
        count = min(round(config.train.held_out * len(distinct)), most)
        held = random.Random(config.test.seed).sample(distinct, count)
        unseen = {line.tokens for line in held}
        if not (trained := [line for line in short if line.tokens not in unseen]):
            raise ValueError(f"no line of up to {longest} tokens is left; raise train.longest")
        settings = {"tokens": words.tokens, "answers": words.answers, "several": words.several}
        sets = {"held out": held, f"over {longest} tokens": longer[:most]}
        return (
            {f"lines.{key}": value for key, value in settings.items()},
            Bands(trained, config.search.length),
            {name: lines for name, lines in sets.items() if lines},
        )

    def describe(self, examples: Bands, sets: dict[str, Sequence]) -> str:
        words, (first, *_, last) = self.vocabulary, examples.lines * 2
        tested = "".join(f", {len(lines)} {name}" for name, lines in sets.items())
        return (
            f"Lines: {len(examples)} of {len(first.tokens)} to {len(last.tokens)} tokens to train "
            f"on{tested}.\nTokens: {listed(words.tokens)}\n"
            f"Answers{', of several words' * words.several}: {listed(words.answers)}"
        )

    def score(self, model: Network, examples: Sequence[Line], max_steps: int | None) -> list[dict]:
        tokens = [line.tokens for line in examples]
        answer = functools.partial(inference.answer, model, self.vocabulary, tokens, max_steps)

        def right(said: inference.Answer, line: Line) -> bool:
            return said.halted and said.words == line.answer

        records = [
            {"steps": said.steps, "halted": said.halted, "reason": said.reason}
            | {"correct": right(said, line), "difficulty": len(line.tokens)}
            for said, line in zip(answer(), examples, strict=True)
        ]
        if isinstance(model.reader, StackRNN):
            for record, said, line in zip(records, answer(zero_stack=True), examples, strict=True):
                record["zeroed_stack_accuracy"] = right(said, line)
        return records

    def _operations(self, model: Network) -> np.ndarray:
        """For each kind of token."""
        kinds = np.arange(self.vocabulary.more + 1)
        if isinstance(model.reader, StackRNN):
            return np.asarray(model.reader.operations(jnp.asarray(kinds)))
        return np.full_like(kinds, NOOP)

    def _frames(self, model: Network, tokens: Words, steps: int, count: int) -> list[Image.Image]:
        words = self.vocabulary
        numbers = words.encode([tokens[:steps]], inference.width_for(steps))
        classes = np.asarray(inference.likeliest(model, numbers)[0])[0, :steps]
        read = [(*words.tokens, "more?")[x] for x in numbers[0, :steps]]
        guesses = [(*words.answers, "the end")[x] for x in classes]
        operations = self._operations(model)[numbers[0, :steps]].tolist()
        return animation.frames(read, operations, guesses, count)

    def solve(self, model: Network, source: Any, max_steps: int | None) -> list[tuple[dict, dict]]:
        if isinstance(source, Path):
            text = files.text_of(source)
        elif isinstance(source, list | tuple):
            text = " ".join(map(str, source))
        else:
            raise ValueError("give a file of lines, or a list of tokens")
        words, operations = self.vocabulary, self._operations(model)
        lines = [x.tokens for x in files.parse(text, self.ignored, words, answered=False)]
        found = {
            name: [token for token, x in zip(words.tokens, operations, strict=False) if x == wanted]
            for name, wanted in [("pushes", PUSH), ("pops", POP)]
        }
        solutions = []
        for i, said in enumerate(inference.answer(model, words, lines, max_steps)):
            answer = said._asdict()
            answer = {"output": " ".join(answer.pop("words"))} | answer | found
            drawn = {}
            if i < MOST_ANIMATED:
                frames = self._frames(model, lines[i], said.steps, MOMENTS)
                drawn["stack.gif"] = gif(frames, milliseconds=MILLISECONDS)
            solutions.append((({"line": i + 1} if len(lines) > 1 else {}) | answer, drawn))
        return solutions

    def film(self, model: Network, line: Line) -> list[tuple[str, np.ndarray]]:
        frames = self._frames(model, line.tokens, self.vocabulary.steps(line), 4)
        return [(f"picture {i}", np.asarray(frame)) for i, frame in enumerate(frames, 1)]

    def program(self, model: Network) -> tuple[Callable[..., dict[str, Array]], tuple]:
        tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, length"), np.int32)
        return lambda tokens: {"logits": model(tokens)}, (tokens,)
