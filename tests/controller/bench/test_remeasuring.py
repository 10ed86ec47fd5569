"""`up` on a machine that has changed since its file was written."""

import itertools
import re

import pytest

from controller.errors import Refused
from controller.up.learning import Chosen
from controller.up.session import Session
from firmware_bridge.emulator.bench import Mishap
from harness.bringing_up import LockstepClient, heavier_cart, longer_pole, twice_the_supply
from harness.driving import bench_of, cart_on, wired
from sim.identify.model import model_of
from sim.rig_file import format_rig, load_rig

RIG = wired(cart__travel=0.5, pole__mass=0.15, pole__inertia=0.027)
TEXT = f"# my own words\n{format_rig(RIG)}"


def homed(folder, true, text=TEXT, slips=False):
    """What `up` said."""
    (path := folder / "rig.toml").write_text(text)
    session = Session(str(path), lambda *_: Chosen(None, None, []), (told := []).append)
    session._deploy = lambda _: True
    with bench_of(true, folder) as bench, cart_on(bench, load_rig(path)) as cart:
        session.connect(LockstepClient(cart, text))
        if slips:
            slip_in_the_dashes(cart)
        try:
            session.home()
        finally:
            session.close()
            assert bench.machine.world.impact < 0.2
        assert cart.plant.homed and not cart.plant.changed
        assert cart.loop.senses.rig == load_rig(path)
        assert cart.loop.senses.x == pytest.approx(cart.machine.truth.x, abs=0.008)
    return "\n".join(told)


def slip_in_the_dashes(cart):
    tick, dashing = cart.orders.tick, itertools.count()

    def tick_and_slip():
        if cart.loop.senses.note == "checking the motor" and next(dashing) == 40:
            cart.bench.inject(Mishap.BELT_SLIP)
        return tick()

    cart.orders.tick = tick_and_slip


def test_a_belt_that_slips_once_is_not_written_down_as_a_change(tmp_path):
    assert homed(tmp_path, RIG, slips=True) == "Homing."  # and its ends were found again
    assert [file.read_text() for file in tmp_path.glob("rig.*")] == [TEXT]


def test_a_machine_that_is_as_its_file_says_is_homed_once_and_its_file_left_alone(tmp_path):
    assert homed(tmp_path, RIG) == "Homing."
    assert [file.read_text() for file in tmp_path.glob("rig.*")] == [TEXT]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (longer_pole, "3[234]% longer"),
        (heavier_cart, "less acceleration"),
        (twice_the_supply, "more acceleration"),
        (lambda rig: longer_pole(rig).changed({"cart.travel": 0.6}), "the track is 20% longer"),
    ],
    ids=["pole", "cart", "supply", "track and pole"],
)
def test_one_that_has_changed_is_measured_again(tmp_path, change, words):
    assert re.search(words, homed(tmp_path, true := change(RIG)))
    rig = load_rig(tmp_path / "rig.toml")
    for name, share in {"length": 0.015, "push": 0.05, "drag": 0.06, "lever": 0.1}.items():
        assert getattr(model_of(rig), name) == pytest.approx(getattr(model_of(true), name), share)
    assert rig.cart.travel == pytest.approx(true.cart.travel, abs=0.008)
    assert (tmp_path / "rig.toml.bak").read_text() == TEXT
    assert (tmp_path / "rig.toml").read_text().startswith("# my own words")


def test_a_stronger_motor_is_held_to_what_the_board_can_count(tmp_path):
    fine = RIG.changed({"encoders.counts_per_metre": 120_000})
    assert "board.max_duty is now" in homed(tmp_path, twice_the_supply(fine), format_rig(fine))
    rig = load_rig(tmp_path / "rig.toml")
    assert rig.motor.max_force / rig.max_duty == pytest.approx(2 * RIG.motor.max_force, 0.05)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"cart.travel": 0.35}, r"cart\.travel is 0\.7"),
        ({"encoders.counts_per_metre": 0.9 * RIG.counts_per_metre}, r"goes 1\.1. times as far"),
    ],
    ids=["something in the way", "another pulley"],
)
def test_what_only_looks_like_another_track_is_refused(tmp_path, changes, words):
    with pytest.raises(Refused, match=words):
        homed(tmp_path, RIG.changed(changes))
    assert [file.read_text() for file in tmp_path.glob("rig.*")] == [TEXT]
