"""What the data bears out, against the symmetries that each problem is known to have."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from truths import TRUTHS

from adrnn_jax.arrays import invariants
from adrnn_jax.arrays.files import Part
from adrnn_jax.arrays.layout import Layout
from adrnn_jax.arrays.problems import PROBLEMS
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.data.sets import generated
from adrnn_jax.harness.data.splits import make_splits
from adrnn_jax.harness.train import restarts
from adrnn_jax.supervised.examples import UNGRADED, Example

KNOWN = {  # how many symmetries, whether it is isotropic, and whether it conserves its symbols
    "flood": (3, True, False),
    "nearer_seed": (4, True, False),  # the seeds trade places, and so do their classes
    "lamps": (3, False, False),  # a flip turns one mirror into the other
    "sand": (1, False, True),
    "sort": (1, False, True),  # backwards, with the digits' order reversed
    "prefix_sums": (0, False, False),
    "hysteresis": (3, True, False),
    "pores": (6, True, False),
}


def surveyed(pairs):
    x, y = map(np.stack, zip(*pairs, strict=True))
    layout, examples = Layout.of([Part(x, y, "")]), [Example(*pair, 0) for pair in pairs]
    return layout._replace(symmetries=invariants.symmetries(layout, examples)), examples


def made(name, count=600):
    rng = np.random.default_rng(0)
    return [PROBLEMS[name].make(rng, PROBLEMS[name].trained) for _ in range(count)]


@pytest.mark.parametrize("name", KNOWN)
def test_the_true_symmetries_are_found_and_no_other(name):
    layout, examples = surveyed(made(name))
    found = len(layout.symmetries), invariants.is_isotropic(layout)
    assert (*found, invariants.conserves(layout, examples)) == KNOWN[name]
    rng = np.random.default_rng(0)
    varied = [invariants.varied(layout, one, rng) for one in examples[:12]]
    for one in varied:
        assert_array_equal(one.y, TRUTHS[name](one.x))
    changed = any((a.x != b.x).any() for a, b in zip(varied, examples, strict=False))
    assert changed == bool(layout.symmetries)


def test_an_oblong_is_isotropic_and_keeps_its_shape_and_its_ungraded_positions():
    pairs = [
        (x[:9], np.where(x == 1, UNGRADED, TRUTHS["life"](x))[:9]) for x, _ in made("life", 50)
    ]
    pairs = [(x[2:, 2:-2], y[2:, 2:-2]) for x, y in pairs]
    layout, examples = surveyed(pairs)
    assert invariants.is_isotropic(layout)
    for seed in range(8):
        one = invariants.varied(layout, examples[0], np.random.default_rng(seed))
        assert one.x.shape == (7, 12)
        assert_array_equal(one.y == UNGRADED, one.x == 1)


def test_the_search_is_bounded_where_every_swap_looks_likely(monkeypatch):
    rows = np.random.default_rng(0).integers(8, size=(300, 32))
    tested = []
    monkeypatch.setattr(invariants._Windows, "bear_out", lambda *_: tested.append(1))
    assert not surveyed([(x, x.cumsum() % 8) for x in rows])[0].symmetries
    assert 1000 < len(tested) <= 2**12


@pytest.mark.parametrize(
    "name, settings, cells",
    [
        ("sort", {}, "elll"),
        ("sort", {"restarts.times": 0}, "e"),
        ("sort", {"cell.name": "latch"}, "lll"),
        ("sort", {"stem.layers": ((1, 3, 16),), "restarts.times": 0}, "l"),
        ("brackets", {"restarts.times": 1}, "leeeel"),
        ("prefix_sums", {"restarts.times": 1}, "ll"),
        ("life", {}, "llll"),
    ],
)
def test_the_data_chooses_the_attempts_unless_the_user_has(name, settings, cells):
    settings = {"train.examples": 300, "validation.reach": 0, "test.examples": 1} | settings
    task = checked_task(load_config(f"locrnn_arrays:{name}", list(settings.items())))
    task = checked_task(task.config, make_splits(generated(task)).record["facts"])
    attempts = restarts.configs(task, settings)
    assert "".join(x.cell.name[0] for x in attempts) == cells
    chosen = "cell.name" in settings  # and then its whole section stands
    directional = [x.cell.directional for x in attempts if x.cell.name == "latch"]
    assert directional == [False] * 3 + [True] if name == "life" else chosen or all(directional)
