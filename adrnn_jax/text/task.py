"""Predict the next byte, of generated chains of look-ups or of a user's text."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import jax
import numpy as np
import scipy
from flax import nnx

from adrnn_jax.base.lazy import Lazy
from adrnn_jax.cells import CELLS
from adrnn_jax.cells.attention import AttentionCell
from adrnn_jax.halting.loops import check
from adrnn_jax.halting.stream import Answers
from adrnn_jax.presets import Settings
from adrnn_jax.supervised.curriculum import Stage, harder
from adrnn_jax.supervised.examples import TEST, TRAIN, UNGRADED, VALIDATION, Example
from adrnn_jax.supervised.heads import PositionHead
from adrnn_jax.supervised.inference import stop_record
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.task import Requirements, Supervised
from adrnn_jax.text import chains, keys
from adrnn_jax.text.network import BYTES, Bytes, generate

MOST_TOKENS = 4096  # in a prompt and what follows it; attention over a prompt takes their square
MOST_ENTRIES = 2**20  # in the cache: tokens times the cap


def read_text(path: Path) -> bytes:
    """A file's text in UTF-8, with plain line ends."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError("it is not text in UTF-8; save it in that encoding")
    return text.encode()


def _example(text: bytes, difficulty: int = 0) -> Example:
    tokens = np.frombuffer(text, np.uint8)
    return Example(tokens[:-1], tokens[1:].astype(np.int32), difficulty)


def _windows(text: bytes, length: int, stride: int) -> Sequence[Example]:
    starts = range(0, len(text) - length, stride)
    return Lazy(len(starts), lambda i: _example(text[starts[i] : starts[i] + length + 1]))


class Text(Supervised):
    """An example is `correct` if its last byte is, which in a test of chains is the answer."""

    config_keys, config_options = keys.KEYS, keys.OPTIONS  # type: ignore[misc]
    difficulty: ClassVar = "hops"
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

    def read(self, path: Path) -> Sequence[Example]:
        """The file in pieces of `train.length` that follow one another, or whole if shorter."""
        if len(text := read_text(path)) < 2:
            raise ValueError("it has no byte to predict; give a file of text")
        length = min(self.config.train.length, len(text) - 1)
        return _windows(text, length, length)

    def split(self, path: Path) -> tuple[Settings, Sequence, dict[str, Sequence]]:
        """The end of the file is held out, since pieces that overlap would share their answers."""
        text, train = read_text(path), self.config.train
        held = max(round(train.held_out * len(text)), train.length + 1) if train.held_out else 0
        if len(text) - held <= train.length:
            raise ValueError(
                f"its {len(text)} bytes are too few for pieces of {train.length}; give more text, "
                "or lower train.length"
            )
        rest, end = text[: len(text) - held], text[len(text) - held :]
        tests = _windows(
            end[: self.config.test.examples * train.length + 1], train.length, train.length
        )
        return {}, _windows(rest, train.length, 1), {"held out": tests} if held else {}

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
        self,
        model: Network,
        examples: Sequence[Example],
        max_steps: int | None,
        threshold: float | None = None,
    ) -> list[dict[str, Any]]:
        """`steps` are the last token's, and `position_steps` the mean of all."""
        answers = self.answer(model, [example.x for example in examples], max_steps, threshold)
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
    ) -> list[tuple[dict[str, Any], dict[str, bytes]]]:
        """Continue a prompt with the likeliest bytes. A file's last line end is no part of it."""
        if not isinstance(path, Path | bytes):
            raise ValueError("a prompt is a file of text, or bytes")
        prompt = path if isinstance(path, bytes) else read_text(path).rstrip(b"\n")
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
