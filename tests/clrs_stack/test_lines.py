"""The stack that is learned with no trace: its problems, its files, and the shipped model."""

import random
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose
from PIL import Image
from runs import prepared

import adrnn_jax
from adrnn_jax.base.files import read_text
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.store.models import open_model
from clrs_stack import NOOP, POP, PUSH, StackRNN
from clrs_stack.lines import files
from clrs_stack.lines.problems import PROBLEMS
from clrs_stack.lines.vocabulary import UNGRADED, Line, Vocabulary

CLEAN = "9\t[MAX 2 9 ]\n3\t[SM [MIN 7 4 ] 9 ]\n"


def nested_by_erasing(tokens):
    text, count = "".join(tokens), 1
    while count:
        text, count = re.subn(r"\(\)|\[]|{}", "", text)
    return "no" if text else "yes"


def listops_by_rewriting(tokens):
    def value(found):
        values = np.array(found[2].split(), int)
        ways = {"MIN": min, "MAX": max, "MED": np.median, "SM": lambda x: x.sum() % 10}
        return str(int(ways[found[1]](values)))

    text, count = " ".join(tokens), 1
    while count:
        text, count = re.subn(r"\[(\w+) ([\d ]+)]", value, text)
    return text


TRUTH = {
    "reverse": lambda tokens: " ".join(reversed(tokens)),
    "arithmetic": lambda tokens: str(eval(" ".join(tokens)) % 5),
    "brackets": nested_by_erasing,
    "listops": listops_by_rewriting,
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_generated_answers_are_true(name):
    rng, (make, words) = random.Random(0), PROBLEMS[name]
    lines = [make(rng, length) for length in 3 * list(range(2, 80))]
    assert all(" ".join(x.answer) == TRUTH[name](x.tokens) for x in lines)
    assert all(-2 <= len(make(rng, n).tokens) - n <= 0 for n in range(4, 80))
    assert set(Vocabulary.of(lines).answers) == set(words.answers)
    assert set(Vocabulary.of(lines).tokens) == set(words.tokens)


def test_an_answer_of_several_words_starts_at_the_last_token():
    words, line = Vocabulary(("a", "b"), ("a", "b"), several=True), Line(("a", "b"), ("b", "a"))
    assert words.encode([line.tokens], 5).tolist() == [[0, 1, 2, 2, 2]]
    assert words.targets([line], 5).tolist() == [[UNGRADED, 1, 0, 2, UNGRADED]]
    assert words.decode([1, 0, 2, 0]) == (("b", "a"), True)
    assert words.decode([1, 0]) == (("b", "a"), False)


@pytest.fixture(scope="module")
def decided():
    """Each of its three tokens is sure of the operation that has its number."""
    rnn = StackRNN(3, features=4, hidden=8, noise=0.0, rngs=nnx.Rngs(0))
    rnn.logits[...] = 50 * jnp.eye(3)
    return rnn


def test_the_soft_stack_is_the_discrete_one_once_it_has_decided(decided):
    tokens, keys = np.random.default_rng(0).integers(3, size=(8, 20)), jax.random.key(0)
    soft = decided.search(tokens, jax.random.split(keys, 8), depth=20)
    assert_allclose(soft, decided(tokens), atol=1e-4)


def test_a_call_sees_nothing_of_its_caller_and_a_return_does(decided):
    tokens = np.array([[NOOP, NOOP, PUSH, NOOP, POP], [POP, NOOP, PUSH, NOOP, POP]])
    (a, b), (c, d) = decided(tokens), decided(tokens, zero_stack=True)
    assert (a[2:4] == b[2:4]).all() and (c[4] == d[4]).all()
    assert not np.allclose(a[4], b[4], atol=1e-3)


def test_the_lstm_is_of_the_same_size():
    def size(name):
        task = checked_task(load_config("stack_lines", [("model.name", name)]))
        return sum(x.size for x in jax.tree.leaves(nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))))

    assert size("lstm") == pytest.approx(size("stack"), rel=0.02)


def test_it_learns_which_tokens_nest_from_a_users_file(adrnn, no_plots):
    """Brackets under other names. The lines of the test are three times as long."""
    rng = random.Random(0)
    names = dict(zip("([{)]}", ["if", "do", "try", "fi", "od", "yrt"], strict=True))
    for file, count, lengths in [("train.tsv", 3000, (2, 8)), ("test.tsv", 100, (24, 24))]:
        lines = (PROBLEMS["brackets"].make(rng, rng.randint(*lengths)) for _ in range(count))
        rows = (f"{x.answer[0]}\t{' '.join(map(names.get, x.tokens))}\n" for x in lines)
        Path(file).write_text("".join(rows))
    settings = {"train.data": "train.tsv", "train.steps": 700, "train.batch_size": 32}
    settings |= {"model.features": 32, "model.hidden": 64, "model.noise": 0.3}
    settings |= {"search.steps": 400, "search.depth": 4, "validation.times": 0, "test.examples": 32}
    # Under the default weights, so short a search mostly settles on the wrong operations.
    settings |= {"search.balance": 0.1, "search.idleness": 0.3}
    run = adrnn_jax.train("stack_lines", "run", settings)
    answer = adrnn_jax.solve(run.model, ["if", "do", "od", "fi"])
    assert (answer.pushes, answer.pops) == (["do", "if", "try"], ["fi", "od", "yrt"])
    (scores,) = adrnn("evaluate", run.workdir, "test.tsv", "--json").json
    assert scores["accuracy"] > 0.8 > 0.7 > scores["zeroed_stack_accuracy"]


def test_no_held_out_line_is_trained_on_and_long_ones_are_tested(tmp_path):
    rows = [f"{n % 2}\t{'a ' * n}\n" for n in range(1, 41)]
    (file := tmp_path / "lines.tsv").write_text("".join(3 * rows))
    task, bands, sets = prepared("stack_lines", file, **{"train.longest": 30})
    trained = {len(line.tokens) for item in bands for line in item}
    held, long = ({len(line.tokens) for line in lines} for lines in sets.values())
    assert held and (trained, long) == (set(range(1, 31)) - held, set(range(31, 41)))
    assert max(len(item[0].tokens) for item in bands) <= task.config.search.length


@pytest.mark.parametrize("known", [None, PROBLEMS["listops"].vocabulary])
@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        "Target\tSource\n" + CLEAN,
        "my lines\n\n" + CLEAN.replace(" ", "  ").replace("\n", "\t\n"),
        CLEAN.replace("2", "( 2 )"),
    ],
)
def test_a_file_as_users_save_it_reads_the_same(tmp_path, text, known):
    (file := tmp_path / "lines.tsv").write_bytes(text.encode())
    found = files.parse(read_text(file), "()", known, answered=True)
    assert [(" ".join(x.tokens), *x.answer) for x in found] == [
        ("[MAX 2 9 ]", "9"),
        ("[SM [MIN 7 4 ] 9 ]", "3"),
    ]


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "no lines"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("\t", ",").encode(), "line 1 has no answer"),
        (CLEAN.replace(" ", "\t").encode(), "several tabs"),
        (CLEAN.lower().encode(), "'[max'"),
        (CLEAN.replace("\t", ".0\t").encode(), "line 1 has the answer"),
        pytest.param(b"1\t" + b"1 " * (files.MOST_TOKENS + 1), "100001 tokens", id="long"),
    ],
)
def test_a_bad_file_gets_one_line(adrnn, content, cause):
    Path("lines.tsv").write_bytes(content)
    adrnn("evaluate", "stack-listops", "lines.tsv").refused("lines.tsv", cause)


def test_the_shipped_model_answers_lines_and_shows_its_stack(adrnn):
    Path("sums.txt").write_text("[SM [MIN 7 4 ] 9 ]\n( ( ( [MED 1 ) 8 ) ] )\n")
    first, second = adrnn("solve", "stack-listops", "sums.txt", "--json").json
    assert [(x["output"], x["steps"], x["halted"]) for x in (first, second)] == [
        ("3", 7, True),
        ("4", 4, True),
    ]
    assert (first["pushes"], first["pops"]) == (["[MIN", "[MAX", "[MED", "[SM"], ["]"])
    assert Image.open("solved/sums.stack.gif").n_frames == 7
    assert adrnn_jax.solve("stack-listops", ["[MAX", "1", "2", "]"], max_steps=3).reason == "cap"


@pytest.mark.slow
def test_the_shipped_model_adds_through_a_thousand_frames():
    """Every digit counts here, where in a random line a MAX or a MIN hides most of them."""
    task, model = open_model("stack-listops")
    lines = []
    for digits in np.random.default_rng(0).integers(10, size=(8, 1000)).astype(str):
        tokens = " [SM ".join(["", *digits]).split() + ["0"] + ["]"] * len(digits)
        lines.append(Line(tuple(tokens), (str(digits.astype(int).sum() % 10),)))
    records = task.score(model, lines, None)
    assert all(x["correct"] for x in records)
    assert sum(x["zeroed_stack_accuracy"] for x in records) < 5


def test_a_run_on_a_users_file_validates_on_what_is_held_out(adrnn, no_plots):
    Path("lines.tsv").write_text("".join(f"{n % 2}\t{' '.join(f'{n:06b}')}\n" for n in range(64)))
    flags = "--config.train.data=lines.tsv", "--config.validation.times=1"
    assert "step 6: held out: accuracy" in adrnn("train", "--config=stack_lines:smoke", *flags).err
