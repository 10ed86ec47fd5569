"""A recording as a table, in CSV or in MATLAB's MAT format."""

import csv
import io
import itertools
import re
import struct
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from controller.loop.tick import Tick
from controller.recording.reader import Recording
from sim.files.outputs import Kind, check_output, head_of, headings_of
from sim.files.storage import drafting

_STATE = "time", "x", "x_dot", "theta", "theta_dot", "u", "tick", "command"
_LOOP = (
    *("homed", "x_ahead", "x_dot_ahead", "theta_ahead", "theta_dot_ahead", "zero", "noise"),
    *("braked", "late_ms", "compute_ms", "missed"),
)
_TEXTS = "acting", "policy", "policy_name", "owner", "fault", "events", "driver", "run_name"
_MOVES = "target", "reference", "tap", "pulse"
_NUMBERS = (*_STATE, *_LOOP, *_MOVES)
COLUMNS = (*_STATE, "mode", *_LOOP, *_TEXTS, *_MOVES)
ENDINGS = (".mat", ".csv", ".txt", ".dat", "")

Numbers = tuple[float, ...]
Row = tuple[Numbers, str, Numbers, tuple[str | None, ...], Numbers]  # the five parts of COLUMNS

# Where a spreadsheet would begin a formula, whichever separator its language splits on.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[ \"]*[=+\-@])")


def export(recording: Recording, output: Path) -> int:
    """Write a row for each tick, in the format that the name's ending says. Returns how many."""
    if (ending := output.suffix.lower()) not in ENDINGS:
        raise ValueError(f"cannot export to {output}: end its name with .csv or .mat")
    write = _write_mat if ending == ".mat" else _write_csv
    check_output(output, Kind("a table written by `cartpole export`", (ending,), _is_export))
    rows = (_row(tick, recording) for tick in recording.ticks())
    first = next(rows)  # an unreadable recording is refused before anything is written
    with drafting(output) as draft:
        return write(draft, itertools.chain([first], rows))


def _row(tick: Tick, recording: Recording) -> Row:
    sample, (_, x_dot, _, theta_dot, zero) = tick.sample, tick.estimator[:5]
    motion = sample.x, x_dot, sample.theta, theta_dot
    timing = round(tick.late_ms, 4), round(tick.compute_ms, 4), sample.missed
    texts = tick.acting, tick.policy, tick.policy_name, tick.owner, tick.fault
    return (
        (
            round(tick.time, 9),
            *motion,
            tick.applied(recording.rig.loop.delay),
            tick.tick,
            tick.sent,
        ),
        tick.mode,
        (int(tick.homed), *tick.state, zero, tick.noise, int(tick.braked), *timing),
        (*texts, " | ".join(tick.events), tick.driver, recording.about.run_name),
        (tick.target, tick.reference, tick.tap or 0, tick.pulse or 0),
    )


def _write_csv(path: Path, rows: Iterable[Row]) -> int:
    count = 0
    with path.open("wb", buffering=1 << 16) as file:
        file.write(_text_cells(*COLUMNS) + b"\r\n")
        for state, mode, loop, texts, moves in rows:
            cells = _number_cells(state), mode.encode(), _number_cells(loop), _text_cells(*texts)
            file.write(b",".join((*cells, _number_cells(moves))) + b"\r\n")
            count += 1
    return count


def _number_cells(numbers: Numbers) -> bytes:
    """A JSON list without its brackets, since msgspec spells a float far faster than `repr`."""
    cells = msgspec.json.encode(numbers)[1:-1]
    return ",".join(map(repr, numbers)).encode() if b"null" in cells else cells  # NaN or infinity


@lru_cache(16)  # a row's text is nearly always that of the row before
def _text_cells(*texts: str | None) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(text and _FORMULA.sub(r"\1'", text) for text in texts)
    return line.getvalue().removesuffix("\r\n").encode()


def _write_mat(path: Path, rows: Iterable[Row]) -> int:
    """A variable for each column. Events are rare and long, so they get rows of their own."""
    from scipy.io import savemat  # slow to load

    table, pack = bytearray(), struct.Struct(f"{len(_NUMBERS)}d").pack
    wordings: dict[tuple[str | None, ...], int] = {}  # each distinct row of text, numbered
    numbered = []
    for state, mode, loop, texts, moves in rows:
        table += pack(*state, *loop, *moves)
        numbered.append(wordings.setdefault((mode, *texts), len(wordings)))
    variables = dict(zip(_NUMBERS, np.frombuffer(table).reshape(len(numbered), -1).T, strict=True))
    for name, column in zip(("mode", *_TEXTS), zip(*wordings, strict=True), strict=True):
        shown = np.array(numbered)
        if name == "events":
            eventful = np.array(list(map(bool, column)))[shown]
            variables["event_times"], shown = variables["time"][eventful], shown[eventful]
        # This becomes a matrix of characters, padded with spaces.
        variables[name] = np.array([text or " " for text in column], dtype=str)[shown]
    with path.open("wb") as file:
        savemat(file, variables, oned_as="column")  # packing it would take as long as all the rest
    return len(numbered)


def _is_export(path: Path) -> bool:
    if head_of(path).startswith(b"MATLAB 5.0"):
        from scipy.io import whosmat

        try:
            return {name for name, *_ in whosmat(path)} == {*COLUMNS, "event_times"}
        except Exception:  # scipy's errors for a damaged file have no base class in common
            return False
    # New columns go at the end, so an export by an earlier release stops short of them.
    headings = tuple(headings_of(path))
    return "events" in headings and headings == COLUMNS[: len(headings)]
