"""Connecting to a board, which is first given the firmware for its wiring if it lacks that."""

from controller.person import Person
from firmware_bridge.board import SKETCH, Board
from firmware_bridge.build import Build
from firmware_bridge.port import WrongFirmware
from firmware_bridge.toolchain import upload


def connect(board: Board, build: Build, person: Person | None, ask: bool) -> bool:
    """Returns whether it was flashed, which needs a person who has agreed or is asked."""
    try:
        board.connect()
        board.require(build)
    except WrongFirmware as wrong:
        if not build.avr:
            raise WrongFirmware(wrong.cause, SKETCH) from None
        if not person:
            raise
        person.tell(wrong.cause)
        if ask:
            person.wait("Its program will be replaced by ours. Switch the motor's power off")
        person.tell(f"Flashing {board.device}.")
        upload(board.device, build)
        board.connect()
        return True
    return False
