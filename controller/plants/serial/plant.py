"""A physical cart behind a serial port. Counts, duty and wiring directions end here."""

import contextlib
import dataclasses
import math
from collections import deque
from collections.abc import Callable, Generator

from controller.errors import Fault, Refused
from controller.loop.modes import Mode
from controller.loop.pilots.pilot import Pilot, Sample, Senses
from controller.loop.plant import Plant
from controller.plants.serial import faults
from controller.plants.serial.builds import build_for
from controller.plants.serial.creeping import Creeper
from controller.plants.serial.dc_creeping import DcCreeper
from controller.plants.serial.homing import TrackSurvey, check_survey, survey
from controller.plants.serial.limits import (
    check_rig,
    hardware_of,
    settings_of,
    shortest_period,
    travel_of,
)
from controller.plants.serial.motion_watch import MotionWatch
from controller.plants.serial.plumb import Pose
from controller.plants.serial.protractor import Protractor
from controller.plants.serial.ruler import Ruler
from controller.plants.serial.step_creeping import StepCreeper
from firmware_bridge import wire
from firmware_bridge.board import Board
from firmware_bridge.port import LinkError, NoSuchPort
from sim.estimator import Reading
from sim.rig import Rig

UNHEARD = 25  # answers in a row that the board did not get in time
DRIVER_TRIAL = 0.12  # s

_MODES = {
    Mode.WAITING: wire.Mode.WAITING,
    Mode.HOMING: wire.Mode.HOMING,
    Mode.RUNNING: wire.Mode.DRIVING,
}


class SerialPlant(Plant):
    """Starts in a fault if the port is absent. Any other trouble with the port is raised.

    What brakes one type of driver is full power to another. So until homing has proven the type,
    the board is told it only while the cart is meant to move, and otherwise holds every pin low.

    Calibration gives its own `settings`, for a rig that is still a guess.
    """

    def __init__(
        self,
        rig: Rig,
        port: str | Board,
        settings: wire.Configure | None = None,
        driver_proven: bool = False,
    ) -> None:
        if settings is None:
            check_rig(rig)
        self.board = Board(port) if isinstance(port, str) else port
        self.homed = False
        self._rig, self._hardware = rig, hardware_of(rig)
        self._settings = settings or settings_of(rig)
        self._stepper = rig.motor.kind == "stepper"
        self._watch = MotionWatch(rig)
        self._protractor = Protractor(rig)
        self.driver_proven = driver_proven or self._stepper  # which no steady pin sets going
        self._brake_tried = False  # then a cart that still moves may keep its unproven brake
        self._centre, self._hanging = 0.0, 0.0  # until homed, a guess: where the board started
        self._ends, self._travel_repeats = (0.0, 0.0), 0
        self._counts_when_homed = self.health()
        self._mode, self._fresh, self._unheard = Mode.IDLE, True, 0
        self._board_ms = 0
        self._offsets: deque[float] = deque(maxlen=5)
        self._sample = Sample(0.0, Reading(0.0, math.pi, 0.0))
        self._moving = False
        self._fault: Fault | None = None
        try:
            self._open_session()
        except NoSuchPort as absent:
            self._fault = faults.of_link(absent)
        except BaseException:
            self.close()
            raise

    def read(self) -> Sample:
        if not self.board.connected:
            self.board.host.sleep(self._rig.loop.period)
            return self._blind()
        try:
            report = self.board.read()
        except LinkError as error:
            self._latch(faults.of_link(error))
            return self._blind()
        elapsed_ms, self._board_ms = (report.time_ms - self._board_ms) % 2**32, report.time_ms
        time = round(self._sample.time + elapsed_ms / 1000, 3)
        reading = self._reading(missed=max(elapsed_ms // self._settings.period_ms - 1, 0))
        self._latch(self._find_fault(report, reading))
        if isinstance(self._fault, faults.EmergencyStop):
            self._fault = faults.EmergencyStop(still_open=bool(report.flags & wire.Flag.EMERGENCY))
        # The two clocks drift apart, so lateness counts from the promptest of the last few samples.
        self._offsets.append(self.board.host.now() - time)
        late = self._offsets[-1] - min(self._offsets)
        self._sample = Sample(time, reading, late, self._fault, report._asdict())
        return self._sample

    def write(self, u: float, mode: Mode) -> None:
        was_driving = self._mode.drives
        self._mode = Mode.FAULT if self._fault else mode
        duty = round(u * self._hardware.full_duty) if self._mode.drives else 0
        if self.board.connected:
            with self._latching():
                if was_driving and self._mode is Mode.FAULT:
                    self.board.send(wire.Stop())  # an answer would wait for the next tick
                self.board.answer(_MODES.get(self._mode, wire.Mode.OFF), duty)
                if not self._mode.drives and not (self._moving and self._brake_tried):
                    self._distrust_driver()
                if self._travel_repeats and self.homed:
                    self.board.send(self._travel())
        self._travel_repeats = max(self._travel_repeats - 1, 0)

    def home(self, senses: Senses) -> Pilot:
        self.homed = False
        if self.board.report.flags & wire.Flag.HOMED:
            yield from self._configure()
        found = yield from self.survey(self.creeper(senses, Ruler(self._rig)))
        check_survey(found, self._rig)
        yield from self.adopt(found)
        return "homed"

    def survey(
        self, creeper: Creeper, calibrated: bool = True
    ) -> Generator[float, None, TrackSurvey]:
        """Find the ends of the track, which also proves the driver's type."""
        if not self.driver_proven:
            yield from self._try_driver()
        found = yield from survey(creeper, calibrated)
        self.driver_proven = True
        return found

    def creeper(self, senses: Senses, ruler: Ruler) -> Creeper:
        if self._stepper:
            return StepCreeper(senses, self.pose, ruler, self._coming_speed)
        return DcCreeper(senses, self.pose, ruler)

    def adopt(self, found: TrackSurvey) -> Generator[float, None, None]:
        """The end of homing: give the board its travel, and measure from the centre and upright."""
        self._ends, self._hanging = (found.left.x, found.right.x), found.hanging
        self._centre, self._fresh = sum(self._ends) / 2, True
        yield from self._insist(self._travel(), lambda report: report.flags & wire.Flag.HOMED)
        self._counts_when_homed = self.health()
        self.homed = self._fresh = True
        yield 0.0  # so that the next pilot sees the new origin

    def set_model(self, rig: Rig) -> None:
        try:
            check_rig(rig)
        except ValueError as error:
            raise Refused(str(error)) from None
        self._rig, self._settings = rig, settings_of(rig)
        self._watch = MotionWatch(rig)
        self._travel_repeats = wire.LATCH_AFTER  # no report tells a new travel from the old one

    def pose(self) -> Pose:
        report, hardware = self.board.report, self._hardware
        x, angle = report.cart / hardware.per_metre, self._protractor.angle
        switches, u = report.flags & int(hardware.switches), report.duty / hardware.full_duty
        return Pose(self._sample.time, x, angle, switches, u + 0.0)  # never -0.0

    def reset(self) -> None:
        try:
            self._open_session()
        except LinkError as error:
            self._fault = faults.of_link(error)
            raise self._fault from None

    def health(self) -> dict[str, int]:
        return dict(self.board.counts)

    def close(self) -> None:
        if self.board.connected:
            with self._latching():
                self._distrust_driver()
        self.board.close()

    def _open_session(self) -> None:
        """Whatever the fault was, counts may have been lost, so the cart must be homed again."""
        self.homed = False
        with contextlib.suppress(LinkError):  # the port closes, and is opened anew below
            self.board.read()
        if not self.board.connected:
            self.board.connect()
            self._centre = self._hanging = 0.0
        self.board.require(build_for(self._rig))
        if shortest_period(self.board.latency) > self._rig.loop.period:
            self.board.close()  # so that a reset measures it again
            self._fault = faults.slow_link(self.board.latency, self._rig.loop.period)
            raise self._fault
        self.board.configure(self._settings if self.driver_proven else self._without_driver())
        self._board_ms = self.board.report.time_ms
        self._offsets.clear()
        self._protractor = Protractor(self._rig)
        self._fault, self._fresh, self._unheard = None, True, 0

    def _try_driver(self) -> Generator[float, None, None]:
        """Tell the board the driver's type, and see that its brake does not set the cart going."""
        self._brake_tried = False
        drift = yield from self._distance_within(math.inf)
        yield from self._configure()
        if (yield from self._distance_within(limit := 0.015 + 10 * drift)) > limit:
            raise faults.wrong_driver("the cart ran off when told to brake")
        self._brake_tried = True

    def _distance_within(self, limit: float) -> Generator[float, None, float]:
        """How far the cart goes by itself in a moment, cut short once it is past the limit."""
        distance = 0.0
        for _ in range(round(DRIVER_TRIAL / self._rig.loop.period)):
            before = self.pose().x
            yield 0.0
            if (distance := distance + abs(self.pose().x - before)) > limit:
                break
        return distance

    def _distrust_driver(self) -> None:
        if not self.driver_proven:
            self.board.send(self.board.renewed(self._without_driver()))

    def _without_driver(self) -> wire.Configure:
        return self._settings._replace(driver=wire.Driver.UNKNOWN)

    def _configure(self) -> Generator[float, None, None]:
        """A new session, in which the board has forgotten its travel."""
        offered = self.board.renewed(self._settings)
        yield from self._insist(offered, lambda report: report.session == offered.session)

    def _travel(self) -> wire.Travel:
        return travel_of(self._rig, *self._ends, self._hanging)

    def _insist(
        self, message: wire.Message, taken: Callable[[wire.Report], object]
    ) -> Generator[float, None, None]:
        while not taken(self.board.report):
            with self._latching():
                self.board.send(message)
            yield 0.0

    def _coming_speed(self) -> float:
        """A stepper's, at the board's next tick."""
        gain = self._rig.motor.max_acceleration * self._rig.loop.period
        return self.board.report.speed / self._hardware.per_metre + gain * self.pose().u

    def _reading(self, missed: int) -> Reading:
        report = self.board.report
        counted = report.cart / self._hardware.per_metre
        self._protractor.update(report, counted, self._hanging, missed)
        x, theta = counted - self._centre, float(self._protractor.theta(self._hanging))
        fresh, self._fresh = self._fresh, False
        self._moving = x != self._sample.reading.x
        return Reading(x, theta, self.pose().u, missed=missed, fresh=fresh)

    def _find_fault(self, report: wire.Report, reading: Reading) -> Fault | None:
        self._unheard = self._unheard + 1 if report.silence else 0
        if self._protractor.loose or report.fault == wire.Fault.ANGLE_SENSOR:
            return faults.of_angle_sensor(build_for(self._rig).angle, report.flags)
        if report.fault == wire.Fault.TRAVEL:
            return faults.of_travel(self._rig.motor.braking)
        if report.fault:
            return faults.of_board(report.fault)
        if self._unheard >= UNHEARD:
            return faults.of_board(wire.Fault.SILENCE)
        if not self.homed:
            return None
        blind = self._protractor.blind
        fault = self._watch.update(reading, self.pose(), self._hanging, self._mode, blind)
        return fault or faults.of_lost_counts(
            self._hardware, self._counts_when_homed, self.health()
        )

    def _blind(self) -> Sample:
        last = self._sample
        reading = Reading(last.reading.x, last.reading.theta, 0.0, fresh=True)
        time = round(last.time + self._rig.loop.period, 3)
        self._sample = dataclasses.replace(
            last, time=time, reading=reading, late=0.0, fault=self._fault
        )
        return self._sample

    def _latch(self, fault: Fault | None) -> None:
        if fault and not self._fault:
            self._fault, self.homed = fault, False

    @contextlib.contextmanager
    def _latching(self) -> Generator[None, None, None]:
        try:
            yield
        except LinkError as error:
            self._latch(faults.of_link(error))
