"""One step of calibration: a loop on the board, under the best guess at the rig so far."""

from collections.abc import Callable, Generator
from typing import TypeVar

from controller.loop.clock import Clock
from controller.loop.loop import Loop
from controller.loop.modes import Trigger
from controller.loop.pilots.pilot import Phase, Pilot
from controller.loop.tick import Tick
from controller.plants.serial.homing import TrackSurvey
from controller.plants.serial.limits import settings_of
from controller.plants.serial.plant import SerialPlant
from firmware_bridge import wire
from firmware_bridge.board import Board
from sim.rig import Rig

Found = TypeVar("Found")
Tell = Callable[[str], None]


class Stage:
    def __init__(
        self, board: Board, rig: Rig, tell: Tell, settings: wire.Configure | None = None
    ) -> None:
        """Only the first stage has `settings` of its own, and it proves the driver's type."""
        self.plant = SerialPlant(
            rig, board, settings or settings_of(rig), driver_proven=not settings
        )
        self.loop = Loop(self.plant, rig, Clock())
        self.senses = self.loop.senses
        self.ticks: list[Tick] = []  # of the last move
        self.board, self.tell = board, tell

    @classmethod
    def homed(cls, board: Board, rig: Rig, tell: Tell, found: TrackSurvey) -> "Stage":
        """With the board guarding a track that an earlier stage has surveyed."""
        stage = cls(board, rig, tell)
        stage.run(Trigger.HOME, stage.plant.adopt(found))
        return stage

    def run(self, trigger: Trigger, move: Generator[float, None, Found]) -> Found:
        found: list[Found] = []

        def pilot() -> Pilot:
            found.append((yield from move))
            return "done"

        self.ticks, told = [], None
        try:
            for tick in self.loop.carry_out(Phase(trigger, pilot())):
                self.ticks.append(tick)
                if tick.note and tick.note != told:
                    self.tell(told := tick.note)
        finally:
            if not found:
                self.plant.close()
        if fault := self.loop.fault:
            fault.recovery = ""  # there is no service to reset
            raise fault
        if not found:
            raise RuntimeError(self.loop.run.outcome)
        return found[0]
