"""Calibration from end to end: read what is known, ask, measure, and write the rig file."""

import contextlib
import math
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from controller.calibration.draft import Draft, dotted
from controller.calibration.interview import Person, check_turn, interview, unanswered
from controller.calibration.measuring import measure, measured_keys
from controller.calibration.wiring import scale_key
from controller.plants.serial.builds import build_for
from controller.plants.serial.faults import QUICKEN
from controller.plants.serial.limits import shortest_period
from controller.plants.serial.ruler import Ruler
from firmware_bridge import wire
from firmware_bridge.board import SKETCH, Board
from firmware_bridge.build import Build
from firmware_bridge.header import PULLED_UP
from firmware_bridge.port import WrongFirmware
from firmware_bridge.toolchain import upload
from sim.rig import Rig
from sim.rig_file import update_rig_file


class Calibrated(NamedTuple):
    rig: Rig
    changes: dict[str, Any]  # what was written, by dotted key
    backup: Path | None


def calibrate(path: Path, board: Board, person: Person, ask: bool = True) -> Calibrated:
    """Without `ask`, the file must hold every answer, and nothing is done by hand."""
    draft = Draft(path)
    if not ask and (needed := unanswered(draft.values)):
        raise ValueError(f"{path} lacks {', '.join(needed)}; add that, or leave out --yes")
    try:
        with contextlib.closing(board):
            if ask:
                _prepare(board, person, draft)
            else:
                _connect(board, build_for(draft.guess()))
            rig = _measured(board, person, draft, turn_counted=ask)
    except BaseException:
        if draft.answers:
            person.tell(f"Your answers are saved in {draft.save_unfinished()}.")
        raise

    # A loss that the rig does not have is written only over an earlier value.
    written = dotted(rig.values()).keys() | draft.values.keys()
    measured = {key: attrgetter(key)(rig) for key in measured_keys(rig) if key in written}
    for key in ("loop.period", "board.max_duty"):
        if (value := attrgetter(key)(rig)) != attrgetter(key)(draft.guess()):
            measured[key] = value
    measured[scale_key(rig)] = round(rig.counts_per_metre)
    changes = draft.changes | measured
    return Calibrated(rig, changes, update_rig_file(path, changes))


def _prepare(board: Board, person: Person, draft: Draft) -> None:
    """All that needs the person."""
    board.host.open_port(board.device).close()  # so that a wrong port is told before the questions
    interview(person, draft)
    _connect(board, build := build_for(draft.guess()), person)
    if build.angle == "quadrature":
        key = "encoders.counts_per_turn"
        draft.set(key, check_turn(person, board, draft.values[key]))
    person.wait(
        "The cart will now move. Put it near the middle, switch its power on, let the pole hang, "
        "and keep clear"
    )


def _measured(board: Board, person: Person, draft: Draft, turn_counted: bool) -> Rig:
    guess = _with_time_for(board.latency, draft.guess(), person)
    build, key = build_for(guess), scale_key(guess)
    if has_scale := key in draft.values:
        guess = guess.changed({key: draft.values[key]})
    ruler = Ruler(guess, has_scale, turn_counted or build.angle != "quadrature")
    rig = measure(board, guess, ruler, person.tell)
    if build.driver in PULLED_UP and board.built_for != build.description:
        person.tell("Run `cartpole flash` with --rig, so that the board brakes as it starts.")
    return rig


def _connect(board: Board, build: Build, person: Person | None = None) -> None:
    """With a person at hand, a board that has other firmware is given the right one."""
    try:
        board.connect()
        board.require(build)
    except WrongFirmware as wrong:
        if not build.avr:
            raise WrongFirmware(wrong.cause, SKETCH) from None
        if not person:
            raise
        person.tell(wrong.cause)
        person.wait("The board will now be flashed for your wiring. Switch the motor's power off")
        upload(board.device, build)
        board.connect()


def _with_time_for(latency: float, rig: Rig, person: Person) -> Rig:
    """The rig, with a longer period if a slow USB adapter needs one."""
    if (shortest := shortest_period(latency)) <= rig.loop.period:
        return rig
    cause = f"the USB adapter holds bytes for {1e3 * latency:.0f} ms"
    if (period_ms := 5 * math.ceil(round(200 * shortest, 3))) not in wire.PERIODS_MS:
        raise RuntimeError(f"{cause}, which is too long for any period; {QUICKEN}")
    person.tell(
        f"{cause}, so loop.period becomes {period_ms / 1e3:g} s. To keep {rig.loop.period:g} s, "
        f"{QUICKEN}, put the period back and calibrate again"
    )
    return rig.changed({"loop.period": period_ms / 1e3})
