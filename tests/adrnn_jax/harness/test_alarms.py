import re

import pytest

from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.train.alarms import Alarm, check_tests

WELL, COLLAPSED, CAPPED = ({"steps": s, "capped": c} for s, c in [(7, 0.1), (1, 0), (12, 0.9)])


@pytest.fixture(scope="module")
def task():
    return checked_task(load_config("parity", [("train.steps", 1000)]))


@pytest.mark.parametrize(
    "lines, words",
    [
        ([WELL] * 20, []),
        ([{"loss": 1}] * 20, []),
        ([CAPPED, CAPPED, WELL] * 6, []),
        ([WELL] * 10 + [COLLAPSED] * 10, ["collapsed"]),
        ([CAPPED] * 10 + [COLLAPSED] * 10, ["the cap", "collapsed"]),
    ],
)
def test_a_fault_that_lasts_is_named_once(task, lines, words, caplog):
    alarm = Alarm(task)
    for i, line in enumerate(lines, 1):
        alarm.read(50 * i, line)
    assert all(word in said for word, said in zip(words, caplog.messages, strict=True))


def test_one_easy_test_set_is_no_collapse(task, caplog):
    easy, hard = ({"mean_steps": steps, "capped": 0, "examples": 9} for steps in (1, 6))
    check_tests(task, {"easy": easy, "hard": hard})
    assert not caplog.messages


@pytest.mark.parametrize("bias, word", [(9, "has collapsed"), (-9, "sits at the cap")])
def test_the_trainer_warns_but_not_of_the_warm_up(adrnn, no_plots, caplog, bias, word):
    flags = f"halting.initial_bias={bias}", "objective.halting_warm_up=3", "run.log_every=1"
    assert adrnn("train", "--config=parity:smoke", *(f"--config.{x}" for x in flags)).status == 0
    during, after = (said for said in caplog.messages if "halting" in said)
    assert word in during
    assert "from update 4" in during
    assert word in after


@pytest.mark.parametrize(
    "spec, advised",
    [
        ("parity", "objective.ponder_weight"),
        ("locrnn_mazes", "objective.haste_weight"),
        ("locrnn_arrays:flood", "halting.steps_per_side"),
    ],
)
def test_a_warning_advises_only_keys_that_the_run_reads(caplog, spec, advised):
    task = checked_task(load_config(spec))
    for summary in (COLLAPSED, CAPPED):
        check_tests(task, {"a": summary | {"mean_steps": summary["steps"], "examples": 1}})
    keys = re.findall(r"(?:raise|lower) ([\w.]+)", caplog.text)
    assert advised in keys
    load_config(spec, [(key, task.config[key]) for key in keys])  # which would refuse an idle one
