"""A table whose traces cannot be learned is refused before training."""

import dataclasses
from pathlib import Path

import pytest

from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from clrs_stack import ALGORITHMS, NOOP, Algorithm, learnable, spec, traces
from clrs_stack.data import families


def binary_search(row):
    """For the least place whose value is at least the first one's, as a textbook has it."""
    lo, hi = 0, row.n - 1
    while True:
        yield {"lo": lo, "hi": hi, "mid": (mid := (lo + hi) // 2), "key": 0, "op": NOOP}
        if lo == hi:
            return
        lo, hi = (mid + 1, hi) if row.values[mid] < row.values[0] else (lo, mid)


BINARY_SEARCH = Algorithm(
    binary_search,
    table={"values": spec.Values(), "op": spec.Operation(), "found": spec.Final("lo")}
    | dict.fromkeys(["lo", "hi", "mid", "key"], spec.Pointer())
    | {"to_key": spec.Comparison("mid", "key")},
)


def test_binary_search_is_refused_since_its_middle_jumps(monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "search", BINARY_SEARCH)
    task = checked_task(load_config("quicksort_exact", [("algorithm", "search")]))
    with pytest.raises(ValueError, match=r"'search': .*'mid' jumps to node 3 in snapshot 1 of the"):
        task.check_training([families.sample((0,), 0, "random", n) for n in (99, 7)])


@pytest.mark.parametrize(
    "config", sorted(x.stem for x in Path(__file__).parents[2].glob("configs/*_exact.py"))
)
def test_what_has_been_learned_is_not_refused(config, monkeypatch):
    monkeypatch.setattr("clrs_stack.task.CHECKED", 24)
    checked_task(load_config(config, [])).check_training(None)


def changed(name, rows, change=lambda hints: hints):
    def run(graph):
        return filter(None, map(change, traces.snapshots(ALGORITHMS[name], graph)))

    table = {key: row for key, row in (ALGORITHMS[name].table | rows).items() if row is not None}
    return dataclasses.replace(ALGORITHMS[name], run=run, table=table)


@pytest.mark.parametrize(
    "algorithm, cause",
    [
        (changed("scc", {"frame": spec.Frame(("low",))}), r"snapshot \d.* 'parent' goes on"),
        (changed("quicksort", {"i_to_pivot": None}), r"alike before snapshot \d.* goes on"),
        (changed("two_colouring", {"side": None}), "two nodes look alike .* 'colour'"),
        (
            changed("two_colouring", {}, lambda hints: hints["found"] != 1 and hints),
            "only one is the last",
        ),
        (changed("dfs", {"extra": spec.Pointer()}), "snapshot 1 .* lacks 'extra'"),
        (changed("dfs", {"color": spec.NodeClass(2)}), "'color' is .* from 0 to 1"),
        (changed("dfs", {}, lambda hints: hints | {"u": 99}), "'u' is 99 in snapshot 1"),
    ],
)
def test_a_fault_is_named_by_its_hint_and_its_snapshot(algorithm, cause):
    family = "random" if algorithm.spec.values else "forest"
    inputs = [families.sample((0,), i, family, 1 + i % 8) for i in range(32)]
    with pytest.raises(ValueError, match=cause):
        learnable.check(algorithm, inputs, exact=True)


def test_the_papers_network_may_jump():
    learnable.check(BINARY_SEARCH, [families.sample((0,), 0, "random", 12)], exact=False)


def test_the_command_refuses_before_it_makes_a_workdir(adrnn, monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "search", BINARY_SEARCH)
    adrnn("train", "--config=quicksort_exact", "--config.algorithm=search").refused("'mid'")
    assert not Path("runs").exists()
