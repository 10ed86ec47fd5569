"""Mishaps before a run. `python -m benchmarks.blows` tries them on many rigs."""

import random
import re

import pytest

from harness.blows import BLOWS
from harness.driving import wired

ON_A_STEPPER = ("slid", "motor swapped")
CASES = [*((name, "quanser-ip02") for name in BLOWS), *((name, "nema17") for name in ON_A_STEPPER)]


@pytest.mark.parametrize(("name", "rig"), CASES)
def test_no_blow_is_hard_and_the_cause_is_named(tmp_path, trained, name, rig):
    trial, cause, _ = BLOWS[name]
    policy = trained("lqr", rig=rig, task="swing-up")
    blow, message = trial(wired(rig), policy, tmp_path, random.Random(name))
    assert blow < 0.2
    assert re.search(cause, message)
