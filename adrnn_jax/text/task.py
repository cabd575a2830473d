"""Predict the next byte, of generated chains of look-ups or of a user's text."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy
from flax import nnx

from adrnn_jax.base.files import read_text
from adrnn_jax.base.lazy import Lazy, joined, mapped
from adrnn_jax.base.task import THRESHOLD, Requirements, Solved
from adrnn_jax.cells import CELLS
from adrnn_jax.cells.attention import AttentionCell
from adrnn_jax.halting.loops import check
from adrnn_jax.halting.stream import Answers
from adrnn_jax.supervised.curriculum import Stage, harder
from adrnn_jax.supervised.examples import TEST, TRAIN, UNGRADED, VALIDATION, Example
from adrnn_jax.supervised.heads import PositionHead
from adrnn_jax.supervised.inference import stop_record
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.text import chains, keys
from adrnn_jax.text.network import BYTES, Bytes, generate

MOST_TOKENS = 4096  # in a prompt and what follows it; attention over a prompt takes their square
MOST_ENTRIES = 2**20  # in the cache: tokens times the cap
MOST_WINDOWS = 2**22  # to train on, since an epoch's order is held in memory


class Piece(NamedTuple):
    """Part of a file, whose last byte is the next piece's first."""

    start: int
    text: bytes


def _example(text: bytes, difficulty: int = 0) -> Example:
    tokens = np.frombuffer(text, np.uint8)
    return Example(tokens[:-1], tokens[1:].astype(np.int32), difficulty)


def _windows(pieces: Sequence[Piece], length: int) -> Sequence[Example]:
    """At any place in each stretch of pieces that follow one another."""
    stretches: list[bytearray] = []
    end = None
    for start, text in pieces:
        if start != end:
            stretches.append(bytearray(text[:1]))
        stretches[-1] += text[1:]
        end = start + len(text) - 1
    stride = math.ceil(sum(map(len, stretches)) / MOST_WINDOWS)

    def within(text: bytes) -> Lazy:
        starts = range(0, len(text) - length, stride)
        return mapped(lambda start: _example(text[start : start + length + 1]), starts)

    return joined([within(bytes(text)) for text in stretches])


class Text(Supervised):
    """An example is `correct` if its last byte is, which in a test of chains is the answer."""

    config_keys, difficulty = keys.KEYS, "hops"
    solve_options = THRESHOLD | {"tokens": {"type": int, "help": "how many to generate"}}
    axes, by_position, input_shape = 1, True, "tokens"

    def requirements(self) -> Requirements:
        yield from super().requirements()
        config, kind = self.config, CELLS[self.config.cell.name]
        attends = isinstance(kind, type) and issubclass(kind, AttentionCell)
        yield "cell.name", attends, "an AttentionCell, such as lookup or transformer"
        if "causal" in config.cell:
            yield "cell.causal", config.cell.causal, "True, or a token sees its label"
        yield "state.spacing", not config.state.spacing, "0, since a cache is not rounded"

    def stem(self, rngs: nnx.Rngs) -> Bytes:
        return Bytes(self.config.cell.features, self.config.embedding.window, rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> PositionHead:
        return PositionHead(features, BYTES, rngs=rngs)

    def training_example(self, stage: Stage, index: int, quantile: float) -> Example:
        rng = np.random.default_rng([self.config.seed, TRAIN, index])
        return _example(chains.program(rng, stage["variables"], stage["hops"]))

    def _questions(self, hops: Sequence[int], stream: int) -> dict[str, Sequence]:
        def of(hops: int) -> Sequence[Example]:
            def one(index: int) -> Example:
                rng = np.random.default_rng([self.config.test.seed, stream, hops, index])
                example = _example(chains.question(rng, hops), hops)
                example.y[:-1] = UNGRADED
                return example

            return Lazy(self.config.test.examples, one)

        return {} if self.config.train.data else {f"{x} hops": of(x) for x in hops}

    def test_sets(self) -> dict[str, Sequence]:
        return self._questions(self.config.test.hops, TEST)

    def validation_sets(self) -> dict[str, Sequence]:
        trained = max(stage["hops"] for stage in self.config.train.curriculum)
        hops = min(harder(trained, self.config.test.hops, 2), chains.MOST_HOPS)
        return self._questions([hops], VALIDATION)

    def read(self, path: Path) -> Sequence[Piece]:
        """The file in pieces of `train.length`, of which the last may be shorter."""
        if len(text := read_text(path).encode()) < 2:
            raise ValueError("it has no byte to predict; give a file of text")
        length = self.config.train.length
        return mapped(lambda i: Piece(i, text[i : i + length + 1]), range(0, len(text) - 1, length))

    def identity(self, item: Piece) -> tuple[bytes, None]:
        return item.text, None

    def examples(self, items: Sequence[Piece], training: bool) -> Sequence[Example]:
        if not training:
            return mapped(lambda piece: _example(piece.text), items)
        if not (windows := _windows(items, length := self.config.train.length)):
            raise ValueError(
                f"it is too short for pieces of {length}; give more text, or lower train.length"
            )
        return windows

    def record(self, model: Network, logits: np.ndarray, example: Example) -> dict[str, Any]:
        graded = example.y != UNGRADED
        logits, y = logits[graded], example.y[graded]
        right, nats = (
            logits.argmax(-1) == y,
            -scipy.special.log_softmax(logits, -1)[np.arange(len(y)), y],
        )
        whole = {"position_accuracy": right.mean(), "bits_per_byte": nats.mean() / np.log(2)}
        return {"correct": right[-1]} | (whole if graded.all() else {})

    def score(
        self, model: Network, examples: Sequence[Example], max_steps: int | None, **options: Any
    ) -> list[dict[str, Any]]:
        """`steps` are the last token's, and `position_steps` the mean of all."""
        answers = self.answer(model, [example.x for example in examples], max_steps, **options)
        return [
            stop_record(answer)
            | {"steps": int(answer.steps[-1]), "difficulty": example.difficulty}
            | self.record(model, answer.output, example)
            for example, answer in zip(examples, answers, strict=True)
        ]

    def film(self, model: Network, example: Example) -> list:
        return []

    def solve(
        self,
        model: Network,
        path: Path | bytes,
        max_steps: int | None,
        threshold: float | None = None,
        tokens: int | None = None,
    ) -> Solved:
        """Continue a prompt with the likeliest bytes. A file's last line end is no part of it."""
        if not isinstance(path, Path | bytes):
            raise ValueError("a prompt is a file of text, or bytes")
        prompt = path if isinstance(path, bytes) else read_text(path).encode().rstrip(b"\n")
        count = self.config.solve.tokens if tokens is None else tokens
        cap = self.config.halting.max_steps if max_steps is None else max_steps
        check(model.layer.stopping(cap, threshold))
        if not prompt or count < 1:
            raise ValueError("it needs a prompt of one byte or more, and one token or more to add")
        if (length := len(prompt) + count) > min(MOST_TOKENS, MOST_ENTRIES // cap):
            raise ValueError(
                f"{length} tokens under a cap of {cap} steps are too many; there may be "
                f"{MOST_TOKENS}, and {MOST_ENTRIES} tokens times steps"
            )
        given = np.frombuffer(prompt, np.uint8)[None]
        every = Answers(
            *(x[0] for x in jax.device_get(generate(model, given, count, cap, threshold)))
        )
        new = Answers(*(x[-count:] for x in every))
        text = new.output.tobytes()
        read = (json.dumps(chr(byte)) for byte in (prompt + text)[:-1])
        table = "".join(f"{byte}\t{steps}\n" for byte, steps in zip(read, every.steps, strict=True))
        answer = {"text": text.decode(errors="replace"), "token_steps": new.steps.tolist()}
        answer |= {"prompt_steps": every.steps[: len(prompt)].tolist()} | stop_record(new)
        return [(answer, {"steps.tsv": f"token\tsteps\n{table}".encode()})]
