"""Files of lines, as people save them."""

import csv
import io
from pathlib import Path

import pytest
from runs import prepared

import adrnn_jax
from adrnn_jax.base.files import read_text
from clrs_stack.lines import files
from clrs_stack.lines.problems import LISTS

PAIRS = [("9", "[MAX 2 9 ]"), ("3", "[SM [MIN 7 4 ] 9 ]")]
CLEAN = "".join(f"{answer}\t{tokens}\n" for answer, tokens in PAIRS)
SWAPPED = "".join(f"{tokens}\t{answer}\n" for answer, tokens in PAIRS)


def written(rows, **dialect):
    csv.writer(text := io.StringIO(), **{"delimiter": "\t"} | dialect).writerows(rows)
    return text.getvalue()


def parsed(text, known=None, ignored=(), answered=True):
    found = files.parse(text, ignored, known, answered=answered)
    return {n: (" ".join(x.answer), " ".join(x.tokens)) for n, x in found.items()}


@pytest.mark.parametrize("known", [None, LISTS])
@pytest.mark.parametrize(
    "text, numbers, left_out",
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n\r\n"), [1, 3], ""),
        (CLEAN.replace("2", "( 2 )"), [1, 2], ""),
        ("my lines\n\n" + CLEAN.replace(" ", "  ").replace("\n", "\t\n"), [3, 4], "line 1"),
        ("Target\tSource\n" + CLEAN, [2, 3], ""),
        ("Source\tTarget\n" + SWAPPED, [2, 3], ""),
        ("formula\t LABEL\n\t\n" + SWAPPED, [3, 4], ""),
        ("Lists, of May\t\ninput\toutput\n" + SWAPPED, [3, 4], "line 1"),
        (written([("", ""), *PAIRS], quoting=csv.QUOTE_ALL), [2, 3], ""),
        (written([("label", "text"), *PAIRS], quoting=csv.QUOTE_ALL), [2, 3], ""),
        (written([("answer", "tokens"), ("", ""), *PAIRS], delimiter=";"), [3, 4], ""),
        (written([("", "y", "label", "text"), *((0, 1, *x) for x in PAIRS)]), [2, 3], "'y'"),
        (written([("label", "text"), *PAIRS], delimiter=",", quoting=csv.QUOTE_ALL), [2, 3], ""),
    ],
)
def test_a_file_as_users_save_it_reads_the_same(tmp_path, caplog, text, numbers, left_out, known):
    (file := tmp_path / "lines.tsv").write_bytes(text.encode())
    assert parsed(read_text(file), known, ("(", ")")) == dict(zip(numbers, PAIRS, strict=True))
    assert left_out in caplog.text and bool(left_out) == bool(caplog.text)


def test_quotes_and_names_of_columns_may_be_tokens():
    pairs = [("text", '" a " b'), ("text", 'a " b "'), ("label", '" a')]
    for text in written(pairs), "\n".join(map("\t".join, pairs)):
        assert list(parsed(text).values()) == pairs
    assert parsed("text\tlabel\na text\tb\nlabel a\tb") == {2: ("b", "a text"), 3: ("b", "label a")}


def test_a_cell_may_be_longer_than_the_csv_modules_limit():
    assert parsed(f'1\t"{"abc " * 50_000}"')[1][1].count("abc") == 50_000


def test_answers_may_be_left_out_for_solve():
    assert parsed("Source\n1\n2\n", LISTS, answered=False) == {2: ("", "1"), 3: ("", "2")}
    assert parsed("1\n\t2\n?\t3", LISTS, answered=False) == {
        1: ("", "1"),
        2: ("", "2"),
        3: ("?", "3"),
    }


@pytest.mark.parametrize(
    "command, content, cause",
    [
        ("evaluate", "", "no lines"),
        ("evaluate", "Source\tTarget\n", "no lines"),
        ("evaluate", CLEAN.replace("\t", ","), "line 1 has no answer"),
        ("evaluate", CLEAN.replace(" ", "\t"), "several tabs"),
        ("evaluate", CLEAN.lower(), "'[max'"),
        ("evaluate", CLEAN.replace("\t", ".0\t"), "line 1 has the answer"),
        ("evaluate", "id\tinput\n" + CLEAN, "no column of answers"),
        ("evaluate", "label\ttext\n9\t[MAX 2\t9 ]", "line 2 has more cells"),
        ("evaluate", CLEAN.replace("\t[MAX", '\t"[MAX') + '1\t1"', "line 1 has a quote"),
        ("solve", "left\tright\n" + SWAPPED, "does not say which column"),
        ("solve", "answer\tlabel\ttext\n1\t2\t3", "does not say which column"),
        ("solve", SWAPPED, "line 1 seems to have its answer last"),
        ("solve", CLEAN + "\n7\t\n", "line 4 has 0 tokens"),
        pytest.param("solve", "1 " * (files.MOST_TOKENS + 1), "100001 tokens", id="long"),
    ],
)
def test_a_bad_file_gets_one_line(adrnn, command, content, cause):
    Path("lines.tsv").write_text(content)
    adrnn(command, "stack-listops", "lines.tsv").refused("lines.tsv", cause)


def test_solve_answers_the_arenas_columns_and_echoes_no_label(adrnn, monkeypatch):
    monkeypatch.setattr("clrs_stack.lines.task.MOST_ANIMATED", 0)
    text = "Source\tTarget\n[MAX 2 [MIN 4 7 ] 9 ]\t9\n\n( ( ( [SM 5 ) 6 ) ] )\t8\n"  # it is 1
    Path("arena.tsv").write_text(text)
    answers = adrnn("solve", "stack-listops", "arena.tsv", "--json").json
    assert [(x["line"], x["output"]) for x in answers] == [(2, "9"), (4, "1")]
    assert adrnn_jax.evaluate("stack-listops", "arena.tsv").accuracy == 0.5


def test_a_header_says_which_words_are_learned_as_answers(tmp_path):
    (file := tmp_path / "words.tsv").write_text("input\toutput\na b\tB A\nb c c\tC C B\n")
    words = prepared("stack_lines", file)[0].vocabulary
    assert (words.tokens, words.answers) == (tuple("abc"), tuple("ABC"))
