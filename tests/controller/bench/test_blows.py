"""Mishaps before a run. `python -m benchmarks.blows` tries them on many rigs."""

import random
import re

import pytest

from harness.blows import BLOWS
from harness.driving import wired

CASES = [
    *((name, "quanser-ip02") for name in BLOWS),
    ("motor swapped", "nema17"),
    pytest.param("slid", "nema17", marks=pytest.mark.trial),
]


@pytest.mark.parametrize(("name", "rig"), CASES)
def test_no_blow_is_hard_and_the_cause_is_named(tmp_path, trained, name, rig):
    trial, cause, _ = BLOWS[name]
    policy = trained("lqr", rig=rig, task="swing-up")
    blow, message = trial(wired(rig), policy, tmp_path, random.Random(name))
    assert blow < 0.2
    assert re.search(cause, message)
