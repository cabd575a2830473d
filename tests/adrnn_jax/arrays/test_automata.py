"""A rule runs alike in the compiled loop, in each export, and as its printed text says."""

import ctypes
import html
import itertools
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import types

import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_array_equal

from adrnn_jax.arrays.automata import exchanges, exports, readout, running, task
from adrnn_jax.arrays.automata.formulas import HERE, PLACES, Variable
from adrnn_jax.arrays.automata.gates import Gate
from adrnn_jax.arrays.automata.minimising import listing, minimised
from adrnn_jax.arrays.automata.rule import Automaton, Rule
from adrnn_jax.arrays.automata.simplifying import simplified
from adrnn_jax.cells.exchange import ExchangeCell
from adrnn_jax.supervised.network import StepLimit

SYMBOLS, CLASSES, BITS, CAP = (-3, 0, 7), (5, 0, 2), 3, 12


def random_case(seed):
    """An automaton, which comes to rest for an even seed, and an input."""
    rng, axes, one_label = np.random.default_rng(seed), 1 + (seed % 3 > 0), seed % 4 > 1

    moves = seed % 5 < 2  # then it has a start, two sweeps and parities

    def formula(offsets, latch=None):
        pool = [Variable(x, "bit", i) for x in offsets for i in range(BITS)]
        pool += [Variable(x, "symbol", i) for x in offsets[1:] for i in (1, len(SYMBOLS))]
        pool += [Variable(HERE, "odd", i) for i in range(2) if moves and len(offsets) > 1]

        def term():
            return tuple((pool[i], rng.random() < 0.6) for i in rng.choice(len(pool), 2, False))

        held = () if latch is None else (((Variable(HERE, "bit", latch), True),),)
        return tuple(held + tuple(term() for _ in range(rng.integers(3))) for _ in SYMBOLS)

    offsets = [x for x in PLACES if axes == 2 or not x[0]]
    sweeps = tuple(
        tuple(formula(offsets, None if seed % 2 else i) for i in range(BITS))
        for _ in range(1 + moves)
    )
    start = tuple((moves * rng.integers(1, 2**BITS, len(SYMBOLS))).tolist())
    answers, known = (formula([HERE]), formula([HERE])), (tuple(range(2**BITS)),) * len(SYMBOLS)
    x = rng.choice(SYMBOLS, (5, 7)[-axes:])
    return Automaton(SYMBOLS, CLASSES, axes, one_label, start, sweeps, answers, known), x


def by_its_text(automaton, x):
    """Python evaluates the printed formulas, position by position."""
    lines = re.sub(r"\n +or ", " or ", automaton.text()).replace("anywhere ", "").splitlines()
    updates = [line.partition(" = ")[2] for line in lines if line[0] == "b"]
    sweeps, grid = np.reshape(updates, (-1, BITS)).tolist(), np.atleast_2d(x)
    positions, bits = list(np.ndindex(grid.shape)), {}

    def names(at):
        on = {f"b{i}": value for i, value in enumerate(bits.get(at, [False] * BITS))}
        return on | {"x": grid[at] if at in positions else None, "outside": at not in positions}

    def values(formulas, row, column):
        near = {name: names((row + i, column + j)) for (i, j), name in PLACES.items()}
        scope = near.pop("") | {name: types.SimpleNamespace(**x) for name, x in near.items()}
        scope |= {"odd_row": row % 2, "odd_column": column % 2}
        return [bool(eval(formula, scope)) for formula in formulas]

    first, steps, at_rest = sweeps.pop(0) if "# at first" in lines else ["False"] * BITS, 0, False
    bits = {at: values(first, *at) for at in positions}
    while steps < CAP and not at_rest:
        before = bits
        for sweep in sweeps:
            bits = {at: values(sweep, *at) for at in positions}
        steps, at_rest = steps + 1, bits == before
    tests = [line.partition(" if ")[2] or "True" for line in lines if line[0] == "y"]
    ranks = np.reshape([values(tests, *at).index(True) for at in positions], x.shape)
    return np.take(CLASSES, ranks.min() if automaton.one_label else ranks), steps, at_rest


def written(folder, automaton, suffix):
    (file := folder / f"rule{suffix}").write_text(
        exports.WRITERS[suffix](automaton, StepLimit(0, 1))
    )
    return file


def compiled(automaton, x, _):
    stored = Rule(Automaton.from_json(automaton.to_json()))
    (answer,) = task._answer_each(stored, [x], lambda _: CAP)
    return np.take(sorted(CLASSES), answer.output), answer.steps, answer.halted


def in_numpy(automaton, x, folder):
    return runpy.run_path(str(written(folder, automaton, ".py")))["solve"](x, CAP)


def in_c(automaton, x, folder):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    flags = (
        "-std=c99",
        "-Wall",
        "-Werror",
        "-shared",
        "-fPIC",
        "-nostdlib",
        "-o",
        folder / "rule.so",
    )
    subprocess.run(["cc", written(folder, automaton, ".c"), *flags], check=True)
    x, y, work = np.int32(x), np.zeros(x.shape, np.int32), np.zeros(4 * x.size, np.uint8)
    sizes = map(ctypes.c_long, (*np.atleast_2d(x).shape, CAP))
    steps = ctypes.CDLL(folder / "rule.so").solve(x.ctypes, y.ctypes, *sizes, work.ctypes)
    return y.flat[0] if automaton.one_label else y, steps or CAP, steps > 0


@pytest.mark.parametrize("run", [compiled, in_numpy, in_c])
def test_it_runs_as_its_text_says(run, tmp_path):
    rested = []
    for seed in range(12):
        automaton, x = random_case(seed)
        (folder := tmp_path / str(seed)).mkdir()
        (y, *stop), (wanted, *wanted_stop) = run(automaton, x, folder), by_its_text(automaton, x)
        assert_array_equal(y, wanted)
        assert stop == wanted_stop
        rested.append(stop[1])
    assert any(rested) and not all(rested)


@pytest.mark.parametrize("shape", [(9,), (6, 7)])
def test_the_sweeps_of_any_exchange_cell_become_formulas_that_move_alike(shape):
    rng, cell = np.random.default_rng(0), ExchangeCell(3, 4, cancels=True, rngs=nnx.Rngs(0))
    for _ in range(4):
        cell.actions[...] = np.float32(rng.normal([[0], [0], [-1]], size=cell.actions.shape))
        x = rng.integers(3, size=(8, *shape))
        h0 = np.eye(3, dtype=np.float32)[x].reshape(8, shape[0], -1, 3)
        sweeps = exchanges.sweeps(cell, 3, len(shape))
        run = running.started(sweeps, (0, 1, 2), x.reshape(8, -1, shape[-1]))
        state = cell.initial_state(h0)
        for step in 1, 2, 3:
            run.until(step)
            state = cell(state, cell.drive(h0))
            assert_array_equal(run.states.ravel() & running.BITS, state.argmax(-1).ravel())


def test_a_state_that_training_never_came_to_rest_in_is_marked():
    automaton, x = random_case(4)
    (answer,) = task._answer_each(
        Rule(automaton._replace(known=((), *automaton.known[1:]))), [x], len
    )
    assert_array_equal(answer.output < 0, x == SYMBOLS[0])


def test_the_python_file_reads_a_grid_as_a_spreadsheet_saves_it(tmp_path):
    automaton, x = random_case(20)
    command = [sys.executable, written(tmp_path, automaton, ".py")]
    text = "\r".join(";".join(map(str, row)) for row in x)
    printed = subprocess.check_output(command, input=text, text=True)
    assert_array_equal(np.loadtxt(printed.splitlines()), by_its_text(automaton, x)[0])
    refused = subprocess.run(command, input="a title", text=True, capture_output=True)
    assert refused.stderr.startswith("cannot read the input")


READER = """<script>(async () => {
  const said = [], note = () => said.push(element("status").textContent);
  const give = async (name, text) => {
    await element("file").onchange({target: {files: [{name, text: async () => text}]}});
    note();
  };
  await give("<b>odd</b>.txt", "0 1");
  await give("x.csv", TEXT);
  const box = element("input").getBoundingClientRect();
  const corner = {buttons: 1, clientX: box.left + 3, clientY: box.top + 3};
  element("input").dispatchEvent(new PointerEvent("pointerdown", corner));
  for (const button of ["step", "finish"]) element(button).click(), note();
  said.push([...everywhere(firstClass)].map(rank => CLASSES[rank]));
  document.body.textContent = JSON.stringify(said);
})()</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_reader_loads_paints_and_runs_the_page(tmp_path):
    automaton, x = random_case(20)
    text = "\r\n\r\n".join(", ".join(map(str, row)) for row in x)
    page = written(tmp_path, automaton, ".html")
    assert not re.search(r"https?:|src=", page.read_text())
    page.write_text(page.read_text() + READER.replace("TEXT", json.dumps(text)))
    off = "gpu", "quic", "background-networking", "component-update", "sync"
    flags = [f"--disable-{what}" for what in off] + ["--no-sandbox"] * (os.geteuid() == 0)
    flags += ["--headless", "--no-first-run", f"--user-data-dir={tmp_path}", "--dump-dom"]
    dom = subprocess.check_output(["chromium", *flags, page.as_uri()], text=True, timeout=120)
    refused, loaded, stepped, ended, y = json.loads(
        html.unescape(re.findall(r"<body.*?>(.*)</body", dom)[0])
    )
    x[0, 0] = SYMBOLS[-1]
    wanted, steps, _ = by_its_text(automaton, x)
    assert refused.startswith('Cannot load <b>odd</b>.txt: "1" is none of the symbols')
    assert (loaded, stepped, ended) == (
        "Loaded x.csv. Step 0.",
        "Step 1.",
        f"Step {steps}, at rest.",
    )
    assert y == wanted.ravel().tolist()


def test_a_minimised_sum_has_the_tables_values_and_few_terms():
    inputs, rows = [Variable(HERE, "bit", i) for i in range(5)], listing(5)
    for values, most in (
        (rows[:, :3].sum(1) > 1, 3),
        (np.random.default_rng(0).random(32) < 0.5, 12),
    ):
        terms = minimised(inputs, rows, values)
        found = [any(all(row[x.number] == on for x, on in term) for term in terms) for row in rows]
        assert found == values.tolist() and len(terms) <= most


def test_a_gate_keeps_a_shorter_formula_only_where_the_network_bears_it_out():
    inputs, rows = [Variable(HERE, "bit", i) for i in range(3)], listing(3)

    def network(rows):
        return rows[:, 0] & rows[:, 1]

    gate, (a, b, _) = Gate(network, inputs, rows, network(rows), inputs), inputs
    assert gate.draft() == (((a, True), (b, True)),)
    assert gate.listed((((a, True),),), 1) == (((a, True),),)  # as if b were always on
    assert gate.listed((((a, True),), ((b, True),)), 1) == gate.draft()


def test_what_no_answer_needs_is_cut_even_if_only_a_late_example_needs_the_rest():
    """A flood along a row, with a bit and a term that say nothing."""
    left, right, idle = (Variable((0, i), "bit", n) for i, n in ((-1, 0), (1, 0), (0, 1)))
    flood = ((left, True),), ((right, True),)
    sums = (*flood, ((left, True), (idle, False))), ((),), (((left, True),),), ()
    places = np.zeros((300, 1, 5), np.uint8)
    places[1:-1, 0, 0] = places[-1, 0, 3] = 1
    labels = np.broadcast_to(places.any(2, keepdims=True), places.shape).astype(int)
    assert simplified(sums, 2, 20, places, labels) == (flood, ((),), (), ())


def test_one_label_is_read_from_the_state_that_witnesses_it():
    states = np.array(list(itertools.product(range(4), repeat=3)))[:, None]
    places, labels = np.zeros(states.shape, np.uint8), 1 - (states == 2).any((1, 2))
    found = readout.read(readout.Rested(states, np.zeros(len(states), bool)), places, labels)
    assert (found.classes.tolist(), found.order, found.missed.any()) == (
        [1, 1, 0, 1],
        [0, 1],
        False,
    )
