"""The process of a user's plant. Nothing that the plant does can then hold up or crash the loop,
and the motor is stopped even if the loop is killed.

The main thread makes the calls. A watchdog thread takes the requests, and so notices their absence.
"""

import math
import os
import reprlib
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from controller import host, user_code
from controller.plants.custom.line import CLOSING, HALTING, Line
from sim.actuators import actuator_of
from sim.arithmetic import clamp
from sim.rig import Rig
from sim.user_errors import described

METHODS = "read", "write", "close"
LEAST = 1e-12  # the command that keeps a stepper's speed, since 0 tells it to stand still
AT_REST = 1e-9  # m/s
LONGEST_CAUSE = 400  # characters


class UsersPlant:
    """The user's object, and what its motor was last told. A failed call raises RuntimeError."""

    def __init__(self, spec: str, rig: Rig) -> None:
        self._spec, self._name, self._rig = spec, spec.rpartition(":")[2], rig
        self._motor = actuator_of(rig)
        self._speed = 0.0  # m/s: a stepper's, as the sum of its commands
        self.object: Any = None  # from `open` until `close`
        self.on_since: float | None = None  # when it took its last command, if that was not "off"

    def open(self) -> None:
        """With a first read and write, which may be slow."""
        build = user_code.load(self._spec)
        self.object = self._called(f"{self._name}(rig)", lambda: build(self._rig))
        if missing := [name for name in METHODS if not callable(getattr(self.object, name, None))]:
            raise ValueError(
                f"{self._name} has no method {missing[0]}; a plant needs read(), write(u) and "
                "close()"
            )
        self.read()
        self.write(None)

    def read(self) -> tuple[float, float]:
        reading = self._called(f"{self._name}.read()", lambda: self.object.read())
        with suppress(Exception):  # whatever it is, it is not two numbers
            x, theta = reading
            if math.isfinite(x) and math.isfinite(theta):
                return float(x), float(theta)
        raise RuntimeError(
            f"{self._name}.read() gave {reprlib.repr(reading)}, not two finite numbers (x, theta)"
        )

    def write(self, command: float | None) -> None:
        """None is "off"."""
        u = self.stopping() if command is None else float(command)
        if command is not None:
            self.on_since = self.on_since or time.perf_counter()
            u = u or (LEAST if self._motor.kinematic else 0.0)
        try:
            self._called(f"{self._name}.write({u:.3g})", lambda: self.object.write(u))
        except RuntimeError:
            if command is None and u:  # a ramp that is refused gives way to a plain 0
                self._speed = 0.0
                self.write(None)
            raise
        self.on_since = time.perf_counter() if u or command is not None else None
        if self._motor.kinematic:
            gain, limit = self._motor.acceleration * self._rig.loop.period, self._motor.speed_limit
            self._speed = clamp(self._speed + gain * u, -limit, limit)

    def stopping(self) -> float:
        """What "off" is for the next period: 0, after a ramp if it is a stepper."""
        return self._motor.stop(self._speed) if abs(self._speed) > AT_REST else 0.0

    def halt(self) -> None:
        while hasattr(self.object, "write"):
            self.write(None)
            if self.on_since is None:
                return
            time.sleep(self._rig.loop.period)

    def close(self) -> None:
        closing, self.object = self.object, None
        if hasattr(closing, "close"):
            self._called(f"{self._name}.close()", lambda: closing.close())

    def _called(self, what: str, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except BaseException as error:  # `sys.exit()` too
            raise RuntimeError(f"{what} raised {described(error)}") from None


class Keeper:
    """Carries out the loop's requests, and stops the motor when they no longer get through."""

    def __init__(self, line: Line, plant: UsersPlant, silence: float) -> None:
        self._line, self._plant, self._silence = line, plant, silence
        self._requests: SimpleQueue[dict[str, Any] | None] = SimpleQueue()  # None is the end
        self._tripped = False  # the watchdog stopped the motor, and the loop has yet to agree
        self._opening, self._halted = True, threading.Event()
        self._ending = threading.Lock()  # whichever thread takes it closes the plant, and exits

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._on_sigterm)
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            self._plant.open()
            self._opening = False
            host.ask_for_real_time(host.PRIORITY - 1)  # a plant that spins must not starve the loop
            self._line.send()
            while request := self._requests.get():
                self._line.send(**self._answer(request))
        except (ValueError, RuntimeError) as error:  # of `open`
            self._opening = False
            self._line.send(error=str(error)[:LONGEST_CAUSE], bad_input=type(error) is ValueError)
        finally:
            _try(self._plant.halt)
            self._halted.set()
            self._ending.acquire()
            _try(self._plant.close)

    def _answer(self, request: dict[str, Any]) -> dict[str, object]:
        try:
            if request["method"] == "read":
                return {"reading": self._plant.read(), "stopping": self._plant.stopping()}
            self._write(request["u"])
        except RuntimeError as error:
            return {"error": str(error)[:LONGEST_CAUSE]}
        return {}

    def _write(self, command: float | None) -> None:
        if command is None:
            self._tripped = False
        if not self._tripped:
            self._plant.write(command)
        if self._tripped and command is not None:
            self._plant.write(None)  # a stalled write may have ended after the watchdog's
            raise RuntimeError(f"no command reached the plant for {1e3 * self._silence:.0f} ms")

    def _watch(self) -> None:
        host.ask_for_real_time()
        with suppress(ConnectionError):
            while self._motor_is_safe():
                if request := self._line.receive(seconds=0.01):
                    self._requests.put(request)
        self._requests.put(None)
        if self._opening:
            host.terminate_self()
        if not self._halted.wait(HALTING) and self._ending.acquire(blocking=False):
            _beside(self._plant.halt, HALTING)
            if _beside(lambda: _try(self._plant.close), CLOSING):  # it is over, well or ill
                os._exit(1)
        else:
            time.sleep(CLOSING)  # in which the main thread ends the process, if all is well
        _tell(f"the plant did not close within {CLOSING:.0f} s")
        os._exit(1)

    def _motor_is_safe(self) -> bool:
        """Stop a motor that is on and gets no commands. If that fails, only `close` is left."""
        since = self._plant.on_since
        if since is None or time.perf_counter() - since < self._silence or self._halted.is_set():
            return True
        self._tripped = True
        return _beside(self._plant.halt, HALTING)

    def _on_sigterm(self, *_: object) -> None:
        self._requests.put(None)
        if self._opening:
            sys.exit("told to end")  # so that a constructor's own `finally` is run


def _try(step: Callable[[], object]) -> bool:
    """Take a step whose failure the loop will not hear of, and say whether it went well."""
    try:
        step()
    except RuntimeError as error:
        _tell(str(error))
        return False
    return True


def _beside(step: Callable[[], object], seconds: float) -> bool:
    """Try a step in a thread of its own, since the main one may be stuck, and so may this."""
    results: list[bool] = []
    thread = threading.Thread(target=lambda: results.append(_try(step)), daemon=True)
    thread.start()
    thread.join(seconds)
    return results == [True]


def _tell(cause: str) -> None:
    with suppress(OSError):
        print(f"fault: {cause}; if the motor is running, cut its power", file=sys.stderr)


def main() -> None:
    host.leave_terminal_to_parent()
    host.ask_for_fine_timers()
    line = Line(host.parent_socket())
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # or a plant's `input()` would take our requests
    sys.stdout = open(1, "w", buffering=1, errors="replace", closefd=False)  # noqa: SIM115
    host.write_utf8()
    setup = line.receive(seconds=None)
    assert setup
    plant = UsersPlant(setup["spec"], Rig.model_validate(setup["rig"]))
    Keeper(line, plant, setup["silence"]).run()


if __name__ == "__main__":
    with suppress(ConnectionError):
        main()
