"""The stack that is learned with no trace: its problems, its network, and the shipped model."""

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
from adrnn_jax.base.verdict import Verdict
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.store.models import open_model
from clrs_stack import NOOP, POP, PUSH, StackRNN
from clrs_stack.lines.coverage import Coverage
from clrs_stack.lines.problems import PROBLEMS, arena
from clrs_stack.lines.vocabulary import UNGRADED, Line, Vocabulary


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
    "wide_listops": listops_by_rewriting,
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_generated_answers_are_true(name):
    rng, (make, words, _) = random.Random(0), PROBLEMS[name]
    lines = [make(rng, length) for length in 3 * list(range(2, 80))]
    assert all(" ".join(x.answer) == TRUTH[name](x.tokens) for x in lines)
    assert all(-2 <= len(make(rng, n).tokens) - n <= 0 for n in range(4, 80))
    assert set(Vocabulary.of(lines).answers) == set(words.answers)
    assert set(Vocabulary.of(lines).tokens) == set(words.tokens)


@pytest.fixture(scope="module")
def arena_lines():
    rng = random.Random(0)
    return [arena(rng) for _ in range(32)]


def test_the_arenas_lines_have_its_settings(arena_lines):
    arguments, depths = set(), set()
    for line in arena_lines:
        assert 500 < len(line.tokens) < 2000 and line.answer == (listops_by_rewriting(line.tokens),)
        text, depth = " ".join(line.tokens), 1
        while innermost := re.findall(pattern := r"\[\w+ ([\d ]+)]", text):
            arguments |= {len(x.split()) for x in innermost}
            text, depth = re.sub(pattern, "0", text), depth + 1
        depths.add(depth)
    assert (arguments, max(depths)) == (set(range(2, 11)), 10)


def test_an_answer_of_several_words_starts_at_the_last_token():
    words, line = Vocabulary(("a", "b"), ("a", "b"), several=True), Line(("a", "b"), ("b", "a"))
    assert words.encode([line.tokens], 5).tolist() == [[0, 1, 2, 2, 2]]
    assert words.targets([line], 5).tolist() == [[UNGRADED, 1, 0, 2, UNGRADED]]
    assert words.decode([1, 0, 2, 0]) == (("b", "a"), True)
    assert words.decode([1, 0]) == (("b", "a"), False)


@pytest.fixture(scope="module")
def decided():
    """Each of its three tokens is sure of the operation that has its number."""
    rnn = StackRNN(3, features=4, hidden=8, noise=0.0, bilinear=2, rngs=nnx.Rngs(0))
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


@pytest.mark.parametrize("config", ["stack_lines", "stack_lines:listops"])
def test_the_lstm_is_of_the_same_size(config):
    def size(name):
        task = checked_task(load_config(config, [("model.name", name)]))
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
    assert (answer.output, answer.sure) == ("yes", True)
    deeper = adrnn_jax.solve(run.model, ["if"] * 9 + ["fi"] * 9)
    assert not deeper.sure and deeper.why_not_sure.startswith("calls open at once: 9 in this line")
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


def test_the_shipped_model_is_right_and_sure_on_the_arenas_lines(arena_lines):
    task, model = open_model("stack-listops")
    short = [line for line in arena_lines if 512 < len(line.tokens) <= 1024]  # one shape to compile
    assert len(short) > 10
    assert all(x["correct"] and x["sure"] for x in task.score(model, short, None))


def test_the_shipped_model_takes_medians_of_up_to_ten_digits(adrnn):
    rng = np.random.default_rng(0)
    lists = [rng.integers(10, size=count) for count in rng.integers(7, 11, 200)]
    rows = (f"{int(np.median(x))}\t[MED {' '.join(map(str, x))} ]\n" for x in lists)
    Path("medians.tsv").write_text("".join(rows))
    (scores,) = adrnn("evaluate", "stack-listops", "medians.tsv", "--json").json
    assert min(scores["accuracy"], scores["sure"]) >= 0.99


def test_a_line_unlike_any_in_training_does_not_look_sure(adrnn, monkeypatch):
    monkeypatch.setattr("clrs_stack.lines.task.MOST_ANIMATED", 0)
    causes = {
        "[MIN" + " 1" * 12 + " ]": "items in one call: 12 in this line, and 2 to 10 in training",
        "[SM 1 [MED" + " 3 [MAX 1 2 ]" * 5 + " 4 ] ]": "items in one call: 11",
        "[MAX ]": "items in one call: 0",
        "[MAX 1 2": "pushes that are never popped: 1",
        "[MAX 1 2 ] ]": "pops of an empty stack: 1",
        "[MAX 1 2 ] 3": "items outside any call: 2",
    }
    Path("odd.txt").write_text("\n".join(["[MIN" + " 1" * 10 + " ]", *causes]))
    usual, *odd = adrnn("solve", "stack-listops", "odd.txt", "--json").json
    assert (usual["output"], usual["sure"], usual["why_not_sure"]) == ("1", True, "")
    for answer, cause in zip(odd, causes.values(), strict=True):
        assert (answer["sure"], answer["confidence"]) == (False, 0)
        assert answer["why_not_sure"].startswith(cause)


def test_no_answer_is_sure_without_a_record_a_pass_or_an_end(monkeypatch):
    monkeypatch.setattr("clrs_stack.lines.task.MOST_ANIMATED", 0)
    task, model = open_model("stack-listops")

    def why(max_steps=None):
        ((answer, _),) = task.solve(model, ["[MAX", "1", "2", "]"], max_steps)
        assert answer["sure"] == (not answer["why_not_sure"])
        return answer["why_not_sure"]

    assert not why() and "did not finish" in why(3)
    model.head.kernel[...] /= 100
    assert "confidence" in why()
    task.verdict = Verdict(passed=False)
    assert "failed validation" in why()
    task.facts = {}
    assert "no record" in why()


def test_with_no_stack_a_longer_line_or_a_new_pair_is_unlike_training():
    operations = dict.fromkeys("abc", NOOP)
    coverage = Coverage.of(map(tuple, ["ab", "abcab", "aab"]), operations)
    lines = map(tuple, ["aaab", "aaaaab", "acab", "cab", "aa"])
    assert [coverage.novelty(x, operations) for x in lines] == [
        "",
        "items outside any call: 6 in this line, and 2 to 5 in training",
        "no training line has 'a c'",
        "no training line starts with 'c'",
        "no training line ends with 'a'",
    ]
    words = tuple(map(str, range(2000)))
    operations = dict.fromkeys(words, NOOP)
    assert not Coverage.of([words], operations).novelty(words[::-1], operations)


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
