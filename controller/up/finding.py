"""Which board `up` drives, and which rig file describes its cart."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from firmware_bridge.port import boards, only_board
from sim.rig import board_of
from sim.rig_file import DEFAULT, SHIPPED, parse_rig, parse_tables, rig_text

USUAL_FILE = "my-rig.toml"


class Subject(NamedTuple):
    rig: str  # a file, which may be yet to write; or for a simulated cart, a shipped name
    port: str | None  # None for a simulated cart
    kit: str | None = None  # the shipped rig from which a new file begins


def find(rig: str | None, port: str | None, tell: Callable[[str], object]) -> Subject:
    """A kit's own file is named after it, in the current folder."""
    kit = rig.lower() if rig and rig.lower() in SHIPPED else None
    file = f"{kit}.toml" if kit else rig or USUAL_FILE
    if not Path(file).suffix:
        rig_text(file)  # raises for a misspelt kit
    if not port and boards():
        tell(f"Found a board at {(port := only_board())}.")
    if port:
        return Subject(file, port, kit)
    source = file if is_calibrated(file) else rig or DEFAULT
    tell(f"No board is plugged in, or named by --port, so {source} is simulated.")
    return Subject(source, None)


def is_calibrated(file: str) -> bool:
    """Raises if it was once, and has since been spoilt."""
    if not (path := Path(file).absolute()).exists():
        return False
    table = parse_tables(rig_text(path), file).get("board")
    if not (isinstance(table, dict) and "motor_direction" in table):
        return False
    board = board_of(parse_rig(rig_text(path), file))
    return bool(board.motor_direction and board.pole_direction)
