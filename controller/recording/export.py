"""A recording as a table, in CSV or in MATLAB's MAT format."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterable
from pathlib import Path
from sys import intern

import numpy as np

from controller.recording.reader import Recording
from controller.recording.schema import RecordedTick
from sim.outputs import Kind, check_output, head_of, headings_of
from sim.storage import drafting

COLUMNS = (
    *("time", "x", "x_dot", "theta", "theta_dot", "u", "tick", "command", "mode", "homed"),
    *("x_ahead", "x_dot_ahead", "theta_ahead", "theta_dot_ahead", "zero", "noise", "braked"),
    *("late_ms", "compute_ms", "missed", "acting", "policy", "policy_name", "owner", "fault"),
    *("events", "driver", "run_name"),
)
CSV_ENDINGS = (".csv", ".txt", ".dat", "")

Row = tuple[float | str, ...]

_WORDS = ("mode", "acting", "policy", "policy_name", "owner", "fault", "driver", "run_name")
_NUMBERS = tuple(name for name in COLUMNS if name not in (*_WORDS, "events"))
# Where a spreadsheet would begin a formula, whichever separator its language splits on.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[ \"]*[=+\-@])")


def export(recording: Recording, output: Path) -> int:
    """Write a row for each tick, in the format that the name's ending says. Returns how many."""
    if (ending := output.suffix.lower()) == ".mat":
        write = _write_mat
    elif ending in CSV_ENDINGS:
        write = _write_csv
    else:
        raise ValueError(f"cannot export to {output}: end its name with .csv or .mat")
    check_output(output, Kind("a table written by `cartpole export`", (ending,), _is_export))
    rows = (_row(tick, recording) for tick in recording.ticks())
    first = next(rows)  # an unreadable recording is refused before anything is written
    with drafting(output) as draft:
        return write(draft, itertools.chain([first], rows))


def _row(tick: RecordedTick, recording: Recording) -> Row:
    sample, (_, x_dot, _, theta_dot, zero, *_) = tick.sample, tick.estimator
    texts = tick.acting, tick.policy, tick.policy_name, tick.owner, tick.fault
    return (
        *(round(tick.time, 9), sample.x, x_dot, sample.theta, theta_dot, recording.applied(tick)),
        *(tick.tick, tick.u, tick.mode.value, int(tick.homed)),
        *(*tick.state, zero, tick.noise, int(tick.braked)),
        *(round(tick.late_ms, 4), round(tick.compute_ms, 4), sample.missed),
        *(text or "" for text in texts),
        *(" | ".join(tick.events), tick.driver or "", recording.about.run_name or ""),
    )


def _write_csv(path: Path, rows: Iterable[Row]) -> int:
    count = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for row in rows:
            table.writerow(
                [_FORMULA.sub(r"\1'", c) if c and isinstance(c, str) else c for c in row]
            )
            count += 1
    return count


def _write_mat(path: Path, rows: Iterable[Row]) -> int:
    """A variable for each column. Events are rare and long, so they get rows of their own."""
    from scipy.io import savemat  # slow to load

    numbers = {name: array("d") for name in (*_NUMBERS, "event_times")}
    words: dict[str, list[str]] = {name: [] for name in (*_WORDS, "events")}
    for row in rows:
        cells = dict(zip(COLUMNS, row, strict=True))
        for name in _NUMBERS:
            numbers[name].append(float(cells[name]))
        for name in _WORDS:
            words[name].append(intern(str(cells[name])))
        if cells["events"]:
            numbers["event_times"].append(float(cells["time"]))
            words["events"].append(str(cells["events"]))
    variables = {name: np.frombuffer(column) for name, column in numbers.items()}
    for name, column in words.items():  # as a matrix of characters, padded with spaces
        variables[name] = np.array([text or " " for text in column], dtype=str)
    with path.open("wb") as file:
        savemat(file, variables, oned_as="column", do_compression=True)
    return len(numbers["time"])


def _is_export(path: Path) -> bool:
    if head_of(path).startswith(b"MATLAB 5.0"):
        return _is_exported_mat(path)
    # New columns go at the end, so an export by an earlier release stops short of them.
    headings = tuple(headings_of(path))
    return "events" in headings and headings == COLUMNS[: len(headings)]


def _is_exported_mat(path: Path) -> bool:
    from scipy.io import whosmat

    try:
        return {name for name, *_ in whosmat(path)} == {*COLUMNS, "event_times"}
    except Exception:  # scipy's errors for a damaged file have no base class in common
        return False
