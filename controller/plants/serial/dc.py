"""A DC motor: its limits on the board, its slow move, and its trial."""

import math
from collections.abc import Callable, Iterable
from typing import ClassVar

from controller.loop.pilots.dashes import GIVE, dashes, obeyed
from controller.loop.pilots.pilot import Senses
from controller.loop.pilots.shake import (
    GROWTH,
    SHAKEN,
    STROKE,
    Response,
    homing_effort,
    shake,
    shake_on,
    stroke_ticks,
)
from controller.loop.pilots.speed import SpeedController
from controller.plants.serial.drive import Drive, Move, Unfitted
from controller.plants.serial.hardware import (
    CALIBRATE,
    MOST_LOST,
    countable,
    hardware_of,
    pole_pull,
    spare_edges,
    too_fast,
    top_speed,
)
from firmware_bridge import wire
from sim import regression
from sim.actuators import actuator_of
from sim.arithmetic import clamp
from sim.guard import CREEP, lever_of, whirl_of
from sim.regression import Measured
from sim.residuals import Trace, motor_coefficients
from sim.rig import Rig
from sim.scales import scales_of

STALLED = CREEP / 4  # m/s under which a creeping cart counts as stopped
STICTION_MARGIN = 1.15  # times the file's stiction, within which the board lets a cart stand
# How far two measurements of one cart differ, for stiction, play and a lossy driver are in no fit.
SCATTER = {"motor.max_force": 0.015, "cart.drag": 0.05, "motor.braking": 0.12}
STALL_TICKS, STANDING = 3, 2  # in the firmware, a count stands if it keeps within two for so long


class DcDrive(Drive):
    scale_key = "encoders.counts_per_metre"
    guesses: ClassVar = {
        "cart.drag": 0.0, "cart.friction": 0.0, "cart.stiction": 0.0,
        "motor.max_force": 1.0, "motor.dead_zone": 0.0, "motor.braking": 1.0,
    }  # fmt: skip
    motion_sensor = "cart encoder"
    counts_the_cart = True

    def check(self) -> None:
        rig = self.rig
        if not (rig.cart.drag or rig.cart.friction):
            raise ValueError(f"with no drag or friction, {rig.name} could not brake; {CALIBRATE}")
        if (
            share := max(rig.cart.stiction, rig.cart.friction) / rig.cart_motor.max_force
        ) > MOST_LOST:
            raise ValueError(
                f"friction takes {share:.0%} of the motor's force, so a stuck cart could not be "
                f"told from a dead encoder; free the cart, and {CALIBRATE}"
            )
        if (duty := countable(rig).max_duty) < rig.max_duty:
            raise ValueError(
                f"{too_fast(rig, top_speed(rig))}; {CALIBRATE}, which will lower board.max_duty to "
                f"about {duty:g}"
            )

    def top_rate(self) -> float:
        return top_speed(self.rig) * self.rig.counts_per_metre

    def most_rate(self) -> float:
        return spare_edges(self.rig)

    def settings(self, usual: wire.Configure) -> wire.Configure:
        return usual

    def travel(self, ends: wire.Travel) -> wire.Travel:
        rig, hardware, motor = self.rig, hardware_of(self.rig), actuator_of(self.rig)
        push, _, drag, friction = motor_coefficients(rig)
        full, period = abs(hardware.full_duty), rig.loop.period
        holding = max(motor.breakaway, STICTION_MARGIN * rig.cart.stiction) + pole_pull(rig)
        # The change of speed that takes the cart beyond its belt's give, before the board judges.
        # One that turns round meanwhile strays by only an eighth of that change times the time.
        way = GIVE + 8 * STANDING / rig.counts_per_metre
        change = way * (1 / (STALL_TICKS * period) + drag / 2)
        return ends._replace(
            drag=drag,
            friction=friction * rig.counts_per_metre,
            dead_band=round(full * motor.compensated(min(holding / motor.force, 1.0))),
            stall_duty=min(round(full * change / (push * period)), 2**16 - 1),
            thrust=push * hardware.per_metre / hardware.full_duty,
            lever=-lever_of(rig) * hardware.per_metre,
            dead_zone=round(full * rig.motor.dead_zone),
            braking=rig.motor.braking,
            whirl=whirl_of(rig) / (lever_of(rig) * hardware.per_metre) ** 2,
        )

    def prove(self, senses: Senses, calibrated: bool) -> Move[float]:
        """The wrong type of driver does nothing when it is told to go backward."""
        most = homing_effort(self.rig) if calibrated else 1.0
        return (yield from shake(senses, CREEP / 2, most, calibrated * most / 4)).effort

    def try_out(self, senses: Senses, effort: float, calibrated: bool) -> Move[Response]:
        """A first calibration begins again softly, to find the effort at which the cart sticks."""
        most, began = homing_effort(self.rig) if calibrated else 1.0, senses.sample.time
        response = yield from shake(senses, SHAKEN, most, effort / (GROWTH if calibrated else 2))
        yield from shake_on(senses, response.effort, began)
        trace = senses.trace(began).hanging()
        return response._replace(scale=regression.felt_scale(trace, self.rig, STROKE))

    def rock(self, senses: Senses, response: Response, seconds: float) -> Iterable[float]:
        push = [response.effort] * math.ceil(stroke_ticks(self.rig) / 2)  # from rest to a creep
        rest = [0.0] * round(seconds / self.rig.loop.period)
        coast = rest[2 * len(push) :]
        return [*push, *coast, *(-u for u in 2 * push), *coast, *push, *rest]

    def creep(
        self, senses: Senses, response: Response, speed: float, arrived: Callable[[], object]
    ) -> Move[float | None]:
        """What stops the cart may be the pull of its pole, so it is tried again for a swing."""
        side = math.copysign(1.0, speed)
        furthest, since = -side * math.inf, senses.sample.time  # of the places where it stalled
        while not (yield from self._roll(senses, response.effort, speed, arrived, furthest)):
            if side * (senses.x - furthest) > GIVE:
                furthest, since = senses.x, senses.sample.time
            elif senses.sample.time - since > math.pi / scales_of(self.rig).omega:
                return 0.0
        return None

    def compare(self, senses: Senses, response: Response) -> Move[dict[str, Measured]]:
        trace, rig = (yield from self._dash(senses, response)), self.rig
        force, drag = regression.motor_ratios(trace, rig)
        # A rolling cart meets no more than a driven one, even if it stops too soon to be seen.
        coasted = regression.braking_share(trace, rig) or drag.over(1 / rig.motor.braking)
        braking = min(coasted, drag).over(rig.motor.braking)
        ratios = {"motor.max_force": force, "cart.drag": drag, "motor.braking": braking}
        ratios = {
            k: Measured(v, math.hypot(error, SCATTER[k] * v)) for k, (v, error) in ratios.items()
        }
        if response.effort < rig.motor.dead_zone:  # which is now less than that
            return {
                "motor.dead_zone": Measured(response.effort / rig.motor.dead_zone, 0.0)
            } | ratios
        return ratios

    def measure(self, senses: Senses, response: Response, rounds: int) -> Move[Callable[[], Rig]]:
        trace = yield from self._dash(senses, response, rounds)

        def fit() -> Rig:
            from controller.plants.serial.dc_fit import fitted  # slow to load

            rig = fitted(self.rig, trace, response.stuck)
            if rounds == 1 and not rig.cart.drag:  # every DC motor has some, by its back-EMF
                raise Unfitted("the dashes showed no drag")
            return rig

        return fit

    def _dash(self, senses: Senses, response: Response, rounds: int = 1) -> Move[Trace]:
        began = senses.sample.time
        top = spare_edges(self.rig) / self.rig.counts_per_metre / 2
        for _ in range(rounds):  # each begins gently again
            yield from obeyed(senses, dashes(senses, response, top))
        return senses.trace(began)

    def _roll(
        self,
        senses: Senses,
        effort: float,
        speed: float,
        arrived: Callable[[], object],
        stalled_at: float,
    ) -> Move[bool]:
        """Hold this speed, with no more effort than the shake took. False if the cart stalls.

        A count that stands may be a dead encoder, so it is never answered with a lasting push.
        Until it is past where it stalled, an end is likely to be near, so it does not hurry.
        """
        motor, side = actuator_of(self.rig), math.copysign(1.0, speed)
        control = SpeedController(self.rig, most_integral=effort)
        most = GROWTH * effort + max(motor.command(0.0, abs(speed) - SHAKEN), 0.0)
        under_way = senses.sample.time + STROKE / 2 + self.rig.loop.period  # as a shake begins
        while not (there := bool(arrived())):
            slow = side * senses.speed < STALLED
            if slow and senses.sample.time > under_way:
                break
            wanted = motor.compensated(control.command(speed, senses.speed, senses.speed))
            limit = most if side * (senses.x - stalled_at) > GIVE else effort
            yield side * effort if slow else clamp(wanted, -limit, limit)
        # A cart with little drag must be braked. One that has stalled would only get a run-up.
        for _ in senses.lasting(STROKE):
            yield -side * effort if there and side * senses.speed > CREEP * 2 / 3 else 0.0
        return there
