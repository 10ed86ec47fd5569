"""Calibration from end to end: read what is known, ask, measure, and write the rig file."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any, NamedTuple

from controller.calibration.interview import QUESTIONS, Person, check_turn, interview
from controller.calibration.measuring import GUESSES, measure
from controller.plants.serial.limits import settings_of
from controller.plants.serial.ruler import Ruler
from firmware_bridge.board import Board
from sim.checked import check
from sim.rig import FORMAT, Rig, with_keys
from sim.rig_file import DEFAULT, SHIPPED, load_rig, parse_tables, rig_text, update_rig_file
from sim.sizes import check_sizes

_MEASURED = (*GUESSES, "pole.com", "pole.inertia")


class Calibrated(NamedTuple):
    rig: Rig
    changes: dict[str, Any]  # what was written, by dotted key
    backup: Path | None


def calibrate(path: Path, board: Board, person: Person, ask: bool = True) -> Calibrated:
    """Without `ask`, the file must hold every answer, and nothing is done by hand."""
    known = _read(path)
    opening = {"format": FORMAT, "name": path.stem} if not known else {}
    given = {key: value for key, value in known.items() if key != "pole.inertia"} | opening
    _check_answers(given)
    needed = [q.key for q in QUESTIONS if q.default is None and q.key not in known]
    if needed and not ask:
        raise ValueError(f"{path} lacks {', '.join(needed)}; add that, or leave out --yes")

    with contextlib.closing(board):
        board.connect()
        answers = interview(person, known, _check_answers) if ask else {}
        if ask:
            key = "encoders.counts_per_turn"
            answers[key] = check_turn(person, board, answers[key])
            person.wait("The cart will now move. Let the pole hang, and keep clear of the track")
        scale = {key: known[key] for key in known.keys() & {"encoders.counts_per_metre"}}
        guess = _rig(given | answers | GUESSES | scale)
        ruler = Ruler(guess, has_scale=bool(scale), turn_counted=ask)
        rig = measure(board, guess, ruler, person.tell)

    measured = {key: value for key, value in _dotted(rig.values()).items() if key in _MEASURED}
    measured["encoders.counts_per_metre"] = round(measured["encoders.counts_per_metre"])
    changes = opening | answers | measured
    return Calibrated(rig, changes, update_rig_file(path, changes))


def _read(path: Path) -> dict[str, Any]:
    """What the file says so far, once it is clear that the result can be saved there."""
    if str(path).lower() in SHIPPED:
        raise ValueError(
            f"{path} is a shipped rig; name a file, such as my-rig.toml. "
            f"`cartpole rigs {path} > my-rig.toml` starts one from it"
        )
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise ValueError(f"cannot write in {path.parent}; choose a folder of your own")
    return _dotted(parse_tables(rig_text(path), str(path))) if path.exists() else {}


def _check_answers(answers: dict[str, Any]) -> None:
    """Try them in a rig that is otherwise sound."""
    rig = _rig(_sound_rig() | answers | GUESSES)
    check_sizes(rig.values())
    settings_of(rig)


@functools.cache
def _sound_rig() -> dict[str, Any]:
    values = _dotted(load_rig(DEFAULT).values()) | {"board.driver": "pwm-dir"}
    del values["pole.inertia"]
    return values


def _dotted(tables: dict[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in tables.items() if not isinstance(value, dict)}
    for name in (name for name in tables if name not in flat):
        flat |= {f"{name}.{key}": value for key, value in tables[name].items()}
    return flat


def _rig(values: dict[str, Any]) -> Rig:
    return check(Rig, with_keys({}, values), strict=True)
