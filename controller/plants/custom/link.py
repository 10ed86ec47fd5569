"""The loop's end of the process of a user's plant."""

import subprocess
from contextlib import suppress
from typing import Any

from controller import host
from controller.errors import Fault, UsersFault, error_in
from controller.plants.custom.line import CLOSING, HALTING, Line
from sim.rig import Rig

ENDING = 3 * HALTING + CLOSING + 0.5  # s, by which the process has ended itself if it can
REMEDY = "if the motor is running, cut its power; mend the cause, then run `cartpole reset`"


class PlantLink:
    """Each call is answered within `patience` seconds, or raises a Fault."""

    def __init__(self, spec: str, rig: Rig, patience: float) -> None:
        self._process, connection = host.spawn("controller.plants.custom.process")
        self._line, self._patience = Line(connection), patience
        self._line.send(spec=spec, rig=rig.values(), silence=patience + rig.loop.period)
        self._name = spec.rpartition(":")[2]
        self._unanswered: str | None = None  # the method
        self.opening = True

    def opened(self, seconds: float) -> bool:
        """Wait for the plant to be built. Raises whatever kept it from that."""
        try:
            answer = self._line.receive(seconds)
        except ConnectionError:
            self.opening = False
            raise RuntimeError(self._ended()) from None
        self.opening = answer is None
        if answer:
            raise error_in(answer)
        return not self.opening

    def call(self, method: str, **arguments: object) -> dict[str, Any]:
        """While an earlier call is stalled, it raises at once."""
        if self.opening:
            raise Fault(f"{self._name} was still starting", "run `cartpole reset` again shortly")
        try:
            if self._unanswered:
                self._answer(seconds=0)
            self._unanswered = method
            self._line.send(method=method, **arguments)
            answer = self._answer(self._patience)
        except OSError:  # the line is closed, at one end or the other
            raise Fault(self._ended(), REMEDY) from None
        if "error" in answer:
            raise UsersFault(answer["error"], REMEDY)
        return answer

    def close(self) -> None:
        """The process stops the motor and closes the plant as soon as it finds the line closed."""
        self._line.close()
        self.opening = False
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(ENDING)
        self._process.kill()
        self._process.wait()

    def _answer(self, seconds: float) -> dict[str, Any]:
        if (answer := self._line.receive(seconds)) is None:
            call, ms = f"{self._name}.{self._unanswered}()", 1e3 * self._patience
            raise Fault(f"{call} stalled for more than {ms:.0f} ms", REMEDY)
        self._unanswered = None
        return answer

    def _ended(self) -> str:
        return f"the process of {self._name} crashed or was ended"
