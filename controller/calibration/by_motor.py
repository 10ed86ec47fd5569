"""A few seconds under power: for the motor, and for whatever no hand has shown."""

import functools
import math
from collections.abc import Callable

from controller.calibration.by_hand import Tell, with_length, with_reversed
from controller.calibration.scale import ScaleEstimates, by_the_pole, with_scale
from controller.loop.clock import Clock
from controller.loop.loop import Loop
from controller.loop.modes import Trigger
from controller.loop.pilots.episode_start import crane_for
from controller.loop.pilots.pilot import Phase, Pilot, Senses
from controller.loop.pilots.shake import STROKE, Response, check_felt
from controller.plants.serial import moves
from controller.plants.serial.drive import Found, Move, Unfitted
from controller.plants.serial.hardware import Track, hardware_of
from controller.plants.serial.limits import drive_of, settings_of
from controller.plants.serial.plant import SerialPlant
from firmware_bridge.board import Board
from policies.features.base import Rule
from sim.estimator import Estimator
from sim.guard import CREEP, lever_of
from sim.regression import Measured, Swing
from sim.rig import Rig
from sim.tasks import HANGING
from sim.watch import UNMEASURED, Errors

SETTLING = 15.0  # s at most, after which homing may ask for a hand
SWITCH_INSET = 0.002  # m from its end stop, at which a switch ends a creep; the guide allows 5 mm


class Stages:
    """Each stage is a loop on the board, under the best guess at the rig so far."""

    def __init__(self, board: Board, shown: Track | None, tell: Tell) -> None:
        self.track, self._board, self._tell, self._proven = shown or Track(), board, tell, False
        self._advice = "" if shown else ". If a part was changed, leave out --yes"
        self.start = board.read().cart  # the count before any motion

    def run(self, rig: Rig, move: Callable[[SerialPlant, Senses], Move[Found]]) -> Found:
        self._board.read()  # raises if it has been reset, and so has lost the counts of the ends
        settings = settings_of(rig)._replace(rightward=0, proven=self._proven)
        plant = SerialPlant(rig, self._board, settings._replace(homing_duty=settings.max_duty))
        plant.track, found, told = self.track, [], None
        loop = Loop(plant, rig, Clock())

        def pilot() -> Pilot:
            yield from loop.senses.waiting(3 * rig.loop.period)
            found.append((yield from move(plant, loop.senses)))
            return "done"

        for tick in loop.carry_out(Phase(Trigger.HOME, pilot())):
            if tick.note and tick.note != told:
                self._tell(told := tick.note)
        if fault := loop.fault:
            fault.recovery = self._advice  # there is no service to reset
            raise fault
        if not found:
            raise RuntimeError(loop.run.outcome)
        self.track, self._proven = plant.track, True
        return found[0]


def by_motor(board: Board, rig: Rig, shown: Track | None, label: float | None, tell: Tell) -> Rig:
    """`shown` is what a hand has just found. Without one, the rig was calibrated before."""
    Estimator(rig)  # compiles its model now, and not while the board waits
    stages = Stages(board, shown, tell)
    response = stages.run(rig, lambda plant, senses: moves.first_motion(plant, senses, not shown))
    rig, response = _rewired(rig, response, has_ends := stages.track.has_ends)
    if not has_ends:
        rig = _with_ends(stages, drive_of(rig).unlimited(), response, label)

    def trial(plant: SerialPlant, senses: Senses, rounds: int = 1) -> Move[Callable[[], Rig]]:
        yield from moves.go_to_middle(plant, senses, response, doubt=0.0)
        senses.note = "measuring the motor"
        return (yield from drive_of(senses.rig).measure(senses, response, rounds))

    unlimited = drive_of(rig).unlimited()
    fit = stages.run(unlimited, trial)
    try:
        rig = fit()
    except Unfitted:  # a light cart may be through its trial in half a second
        rig = stages.run(unlimited, functools.partial(trial, rounds=3))()
    stages.run(rig, functools.partial(_settle, crane=crane_for(rig)))
    return rig


def _settle(plant: SerialPlant, senses: Senses, crane: Rule) -> Move[None]:
    """Leave the machine as homing needs it: with its pole low, and at its middle if it has no ends.

    The motor is measured by now, so this goes through the guard and the watch.
    """
    rig, began = senses.rig, senses.sample.time
    yield from plant.finish_homing()
    if not rig.has_stops:  # dashes say little of the gentle commands that will place it
        plant.errors = Errors(motor=UNMEASURED.motor)
    senses.goal = HANGING
    for _ in senses.lasting(SETTLING):
        s = senses.state
        swing = math.cos(s.theta) + s.theta_dot**2 * rig.pole.length / rig.gravity / 2  # at its top
        drift = s.x_dot + lever_of(rig) * math.cos(s.theta) * s.theta_dot
        is_placed = rig.has_stops or (abs(s.x) < rig.cart.travel / 50 and abs(drift) < CREEP / 8)
        if senses.sample.time - began < STROKE:  # in which the estimate learns the speeds
            yield 0.0
        elif swing < -1 / 2 and is_placed:
            return
        else:
            senses.note = "bringing the pole to rest"
            yield crane.act(s)


def _rewired(rig: Rig, response: Response, has_ends: bool) -> tuple[Rig, Response]:
    """The rig with its motor and its pole set to agree with its count, and with a rough scale."""
    drive, scale = drive_of(rig), response.scale
    backward = {"motor": response.direction < 0, "pole": scale.value < 0 and not has_ends}
    rig = with_reversed(rig, *(part for part in backward if backward[part]))
    if drive.counts_the_cart:
        check_felt(scale, "calibrate by hand")
        return rig, response
    rough = {drive.scale_key: rig.counts_per_metre / (abs(scale.value) + scale.error)}
    return rig.remodelled(rough), response._replace(scale=Measured(1.0, 0.0))


def _with_ends(stages: Stages, rig: Rig, response: Response, label: float | None) -> Rig:
    """With its scale, and its pole's length. Switches say which end is the left."""

    def between_stops(plant: SerialPlant, senses: Senses) -> Move[Rig]:
        began = senses.sample.time
        left, right = yield from moves.find_ends(plant, senses, response, sides_known=False)
        mirrored = moves.is_mirrored(left, right, rig)
        swing = yield from moves.find_zero(plant, senses, began)
        yield from plant.move_track(left.x, right.x)
        insets = 0 if drive_of(rig).counts_the_cart else bool(left.switches) + bool(right.switches)
        counted = (right.x - left.x) / (rig.cart.travel - SWITCH_INSET * insets)
        found = as_felt(swing, tape=rig.counts_per_metre * counted)
        return with_reversed(found, "motor", "cart", "pole") if mirrored else found

    def about_the_middle(plant: SerialPlant, senses: Senses) -> Move[Rig]:
        began, middle = senses.sample.time, (stages.start - plant.track.centre) / per_metre
        yield from moves.rock(senses, response)
        found = as_felt((yield from moves.find_zero(plant, senses, began)), tape=None)
        half = found.cart.travel * found.counts_per_metre / rig.counts_per_metre / 2
        yield from plant.move_track(middle - half, middle + half)
        return found

    def as_felt(swing: Swing, tape: float | None) -> Rig:
        found = with_scale(rig, ScaleEstimates(by_the_pole(rig, swing.scale), tape, label))
        is_another = swing.length.differs(rig.pole.length, 1.0)
        return with_length(found, swing.length.value) if is_another else found

    per_metre = hardware_of(rig).per_metre
    return stages.run(rig, between_stops if rig.has_stops else about_the_middle)
