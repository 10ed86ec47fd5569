"""Measuring a rig in three steps, each of which makes the next one safe.

Creeping to both ends gives the scale and the wiring. Rocking at the centre gives a rough motor.
Then, with the board guarding the travel, an experiment gives the log to fit.
"""

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar

from controller.calibration.experiment import log_run
from controller.calibration.rocking import rock_briskly, with_motor
from controller.calibration.wiring import wiring_of
from controller.loop.clock import Clock
from controller.loop.loop import Loop, Run
from controller.loop.modes import Trigger
from controller.loop.pilots.experiment import experiment
from controller.loop.pilots.pilot import Phase, Pilot
from controller.loop.tick import Tick
from controller.plants.serial.creeping import Creeper
from controller.plants.serial.faults import RECOVER
from controller.plants.serial.homing import check_survey, survey
from controller.plants.serial.limits import check_rig, settings_of
from controller.plants.serial.plant import SerialPlant
from controller.plants.serial.ruler import Ruler
from firmware_bridge import wire
from firmware_bridge.board import Board
from sim.estimator import Estimator
from sim.rig import Rig

if TYPE_CHECKING:
    from sim.identify import Fit

Found = TypeVar("Found")
Tell = Callable[[str], None]

ROD = 0.75  # a uniform rod's com, over its effective length

# What the first step assumes of each key that will be measured. Nothing rests on these values.
GUESSES: dict[str, Any] = {
    "cart.drag": 0.0,
    "cart.friction": 0.0,
    "pole.damping": 0.0,
    "motor.max_force": 1.0,
    "encoders.counts_per_metre": 10_000,
    "loop.delay": 1,
    "loop.integrator": "rk4",
    "board.motor_direction": 1,
    "board.cart_direction": 1,
    "board.pole_direction": 1,
}


class Stage:
    """A loop on the board, under one guess at the rig."""

    def __init__(self, board: Board, rig: Rig, settings: wire.Configure, tell: Tell) -> None:
        self.plant = SerialPlant(rig, board, settings)
        self.loop = Loop(self.plant, rig, Clock())
        self.ticks: list[Tick] = []  # of the last move
        self._tell = tell

    def run(self, trigger: Trigger, move: Generator[float, None, Found]) -> Found:
        found: list[Found] = []

        def pilot() -> Pilot:
            found.append((yield from move))
            return "done"

        self.ticks, told = [], None
        self.loop.begin(Run(), Phase(trigger, pilot()))
        try:
            while self.loop.mode.busy:
                self.ticks.append(self.loop.tick())
                if (note := self.ticks[-1].note) not in (None, told):
                    self._tell(told := note)
        finally:
            if not found:
                self.plant.close()
        if fault := self.loop.fault:
            raise RuntimeError(str(fault).removesuffix(RECOVER))  # there is no service to reset
        if not found:
            raise RuntimeError(self.loop.run.outcome)
        return found[0]


def measure(board: Board, guess: Rig, ruler: Ruler, tell: Tell) -> Rig:
    """`guess` has the masses, travel, counts a turn and `[board]` choices, and GUESSES besides."""
    from sim.identify import fit  # slow to load, and a wrong port should be told at once

    Estimator(guess)  # compiles its model now, and not while the board waits
    settings = settings_of(guess)._replace(rightward=0, homing_duty=wire.FULL_DUTY)
    stage = Stage(board, guess, settings, tell)
    creeper = Creeper(stage.loop.senses, stage.plant.pose, ruler)
    found = stage.run(Trigger.HOME, survey(creeper, calibrated=False))
    wiring = wiring_of(found, guess)
    rig, found = _with_length(wiring.rig(guess), found.swing.length), wiring.survey(found)
    check_survey(found, rig)

    rocked = stage.run(Trigger.HOME, rock_briskly(creeper, abs(wiring.cart)))
    rig = with_motor(rig, [wiring.pose(pose) for pose in rocked], found.hanging)

    stage = Stage(board, rig, settings_of(rig), tell)
    stage.run(Trigger.HOME, stage.plant.adopt(found))
    stage.run(Trigger.DRIVE, experiment(stage.loop.senses))
    stage.plant.close()
    tell("fitting")
    rig = _as_weighed(fit([log_run(stage.ticks, rig)], rig), rig)
    check_rig(rig)
    return rig


def _with_length(rig: Rig, length: float) -> Rig:
    """No pole has its centre of mass beyond its effective length, and few have it under half."""
    com = min(rig.pole.com, length) if 0.5 < rig.pole.com / length < 1.05 else ROD * length
    return rig.changed({"pole.com": com, "pole.inertia": rig.pole.mass * com * length})


def _as_weighed(found: "Fit", rig: Rig) -> Rig:
    """The fitted motion, at the masses that were weighed and the com that was measured."""
    if loose := {"motor.max_force", "pole.inertia"} & set(found.undetermined):
        raise RuntimeError(f"the motion did not show {min(loose)}; {'; '.join(found.notes)}")
    cart, pole, length = found.rig.cart, found.rig.pole, found.rig.pole.length
    heavier = (cart.mass + rig.pole.mass) / (cart.mass + pole.mass)
    com = min(rig.pole.com, length)
    inertia = rig.pole.mass * com * length
    values = {
        "cart.drag": cart.drag * heavier,
        "cart.friction": cart.friction * heavier,
        "motor.max_force": found.rig.motor.max_force * heavier,
        "pole.com": com,
        "pole.inertia": inertia,
        "pole.damping": pole.damping * inertia / pole.inertia,
    }
    return rig.changed({key: float(f"{value:.4g}") for key, value in values.items()})
