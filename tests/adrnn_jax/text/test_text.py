import re

import numpy as np
import pytest
from runs import prepared

import adrnn_jax
from adrnn_jax.base.files import read_text
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.text import chains

VERSE = "ab, ba; né\n" * 40


def interpret(text):
    """The hops of each question, which must be answered rightly, and each variable's meaning."""
    known, asked = {}, []
    for name, sign, other in re.findall(r"([a-z])([=?])(\w)(?:; |$)", text.decode()):
        if sign == "?":
            assert known[name][0] == other
            asked.append(known[name][1])
        else:
            assert name not in known
            known[name] = (other, 0) if other.isdigit() else (known[other][0], known[other][1] + 1)
    assert len(text) == 5 * (len(known) + len(asked)) - 2
    return asked, list(known.values())


def test_training_asks_every_length_up_to_its_most_and_a_test_has_rival_chains():
    rng = np.random.default_rng(0)
    programs = [interpret(chains.program(rng, 12, 4)) for _ in range(50)]
    assert {hops for asked, _ in programs for hops in asked} == {0, 1, 2, 3, 4}
    assert max(hops for _, known in programs for _, hops in known) == 4
    for hops in range(chains.MOST_HOPS + 1):
        asked, known = interpret(chains.question(rng, hops))
        assert asked == [hops]
        assert len({value for value, far in known if far == hops}) >= 2


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    (text := tmp_path_factory.mktemp("text") / "verse.txt").write_text(VERSE, "utf-8")
    quick = {"train.steps": 100, "cell.features": 32, "optimizer.learning_rate": 0.01}
    return adrnn_jax.train("lookups:smoke", text.parent / "run", quick | {"train.data": str(text)})


def test_it_learns_a_users_text_and_continues_a_prompt_as_the_whole_pass_would(
    run, adrnn, tmp_path
):
    (held_out,) = run.tests.values()
    assert held_out.others["bits_per_byte"] < 1
    (tmp_path / "prompt.txt").write_bytes(b"\xef\xbb\xbfab, b\r\n")
    (answer,) = adrnn("solve", run.workdir, "prompt.txt", "--tokens=9", "--json").json
    assert answer["text"] == "a; né\nab"
    whole = run.model(np.frombuffer("ab, ba; né\na".encode(), np.uint8)[None], max_steps=4)
    assert answer["prompt_steps"] + answer["token_steps"][1:] == whole.steps[0].tolist()
    (table,) = tmp_path.rglob("*steps.tsv")
    assert table.read_text().splitlines()[1] == f'"a"\t{whole.steps[0, 0]}'
    for content, cause in [(b"", "one byte"), (b"a" * 5000, "too many"), (b"\xff\xfea\0", "UTF-8")]:
        (tmp_path / "bad.txt").write_bytes(content)
        adrnn("solve", run.workdir, "bad.txt").refused("bad.txt", cause)


def test_no_byte_that_is_held_out_is_trained_on(tmp_path):
    """Each piece has a letter of its own."""
    letters = bytes(range(33, 127))
    (path := tmp_path / "text.txt").write_bytes(b" " + b"".join(16 * bytes([x]) for x in letters))
    _, train, tests = prepared("lookups:smoke", path)
    trained, held = ({*np.concatenate([x.y for x in some])} for some in (train, tests["held out"]))
    assert held and sorted([*trained, *held]) == list(letters)
    assert all(bytes(x.x) in path.read_bytes() for x in train)
    path.write_bytes(b"one\r\ntwo\r")
    assert read_text(path) == "one\ntwo\n"
    with pytest.raises(ValueError, match="too short"):
        prepared("lookups:smoke", path)


def test_a_cell_that_could_see_its_label_is_refused():
    with pytest.raises(adrnn_jax.UsageError, match="sees its label"):
        checked_task(load_config("lookups", [("cell.name", "transformer")]))
