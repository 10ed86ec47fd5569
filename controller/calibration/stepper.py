"""How hard a stepper can be driven: by trying ever harder, until the pole shows a loss of steps."""

import math
from collections.abc import Iterator

from controller.calibration.stage import Stage, Tell
from controller.calibration.swinging import calm
from controller.loop.modes import Trigger
from controller.loop.pilots.pilot import Pilot, Senses
from controller.plants.serial.homing import TrackSurvey, check_survey, survey
from controller.plants.serial.limits import PULL_FROM_UPRIGHT, fastest_stepping, pole_pull
from controller.plants.serial.ruler import Ruler
from controller.plants.step_watch import LostSteps
from firmware_bridge.board import Board
from sim.rig import Rig

FIRST = 2.0, 0.25  # m/s² and m/s, which any stepper that can balance a pole has
ENOUGH = 12.0, 1.7  # and more than this is of no use
RISE = 1.3  # from one trial to the next
MARGIN, SLOWER = 1.3, 1.15  # of the acceleration and the speed, for a warm motor or a weak supply
REACH = 0.6  # of half the travel
CRUISE, PAUSE = 0.12, 0.2  # s


def find_limits(board: Board, rig: Rig, found: TrackSurvey, tell: Tell) -> tuple[Rig, TrackSurvey]:
    """The rig with a safe acceleration and speed, and its track as it now lies among the counts.

    A stepper is weaker the faster it runs. So both are raised together, and then, if that has lost
    steps, the acceleration alone at a lower speed.
    """
    # The pole's pull in a whirl, as an acceleration, is not there in the trials.
    pull = pole_pull(rig, PULL_FROM_UPRIGHT) / (rig.cart.mass + rig.pole.mass)
    hardest, fastest = MARGIN * ENOUGH[0] + pull, min(ENOUGH[1], fastest_stepping(rig))
    passed: Rig | None = None
    for _ in range(2):
        try:
            for trial in _rising(passed or rig, hardest, fastest, from_first=passed is None):
                stage = Stage.homed(board, trial, tell, found)
                stage.run(Trigger.DRIVE, _dash(stage.senses))
                passed = trial
            break
        except LostSteps:
            if passed is None:
                raise RuntimeError(
                    f"the stepper loses steps even at {FIRST[0]:g} m/s²; see that the cart runs "
                    "freely, and raise the driver's current or the supply's voltage"
                ) from None
            tell("that lost steps, as it had to in the end; finding the ends again")
            found = _surveyed_again(board, passed, tell)
        fastest = min(fastest, max(passed.motor.max_speed / math.sqrt(RISE), FIRST[1]))
        passed = _limited(passed, passed.motor.max_acceleration, fastest)
    assert passed
    tried = passed.motor.max_acceleration
    safe = max((tried - pull) / MARGIN, tried / 2.5)  # a heavy pole must not take it all
    speed = passed.motor.max_speed
    by_the_board = speed > 0.97 * fastest_stepping(rig)  # and so not by the motor
    return _limited(passed, min(safe, ENOUGH[0]), speed if by_the_board else speed / SLOWER), found


def _rising(rig: Rig, hardest: float, fastest: float, from_first: bool) -> Iterator[Rig]:
    """The rigs to try, each with limits that leave room on the track for a dash."""
    acceleration, speed = FIRST if from_first else (RISE * rig.motor.max_acceleration, fastest)
    while True:
        acceleration, room = min(acceleration, hardest), REACH * rig.cart.travel / 2
        half = acceleration * CRUISE / 2  # a dash covers speed² / acceleration + speed · CRUISE
        fits = math.sqrt(half**2 + acceleration * room) - half
        yield _limited(rig, acceleration, min(speed, fastest, fits))
        if acceleration == hardest:
            return
        acceleration, speed = RISE * acceleration, RISE * speed


def _limited(rig: Rig, acceleration: float, speed: float) -> Rig:
    limits = {"motor.max_acceleration": acceleration, "motor.max_speed": speed}
    return rig.changed({key: math.floor(100 * value + 1e-9) / 100 for key, value in limits.items()})


def _dash(senses: Senses) -> Pilot:
    """Out and back at the rig's limits, with a jerk at top speed, which is hardest to follow."""
    motor, period = senses.rig.motor, senses.rig.loop.period
    gain = motor.max_acceleration * period
    ramp = [1.0] * math.floor(motor.max_speed / gain) + [motor.max_speed / gain % 1]
    jerk = [-min(motor.max_speed / gain, 1.0), 1.0, *[0.0] * (round(CRUISE / period) - 4)]
    side = -math.copysign(1.0, senses.state.x)
    for way in (side, -side):
        for u in [*ramp, *jerk, *(-u for u in ramp), *[0.0] * round(PAUSE / period)]:
            senses.note = f"trying {motor.max_acceleration:.1f} m/s² and {motor.max_speed:.2f} m/s"
            yield way * u
    yield from calm(senses)
    return "kept in step"


def _surveyed_again(board: Board, rig: Rig, tell: Tell) -> TrackSurvey:
    board.host.sleep(1.0)  # for the ramp to end, since opening the port may reset the board
    stage = Stage(board, rig, tell)
    found = stage.run(Trigger.HOME, survey(stage.plant.creeper(stage.senses, Ruler(rig))))
    check_survey(found, rig)
    return found
