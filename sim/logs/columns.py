"""Anybody's file as a log: which column holds what, and in which unit."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sim.checked import suggest
from sim.dynamics import Floats
from sim.log import AngleZero, Log
from sim.logs.arrays import ENDINGS, Arrays, open_arrays
from sim.logs.table import Table, check_file, open_table
from sim.logs.units import QUANTITIES

OURS = {"time", "x", "theta", "u", "tick", "command", "mode", "homed"}  # in `cartpole export`
NONE = "none"  # in place of a column: leave that quantity out
MAX_SATURATED = 0.5  # of the commands that are not zero

Source = Table | Arrays


@dataclass(frozen=True)
class Column:
    """An option such as `--angle COLUMN[:UNIT]`."""

    quantity: str
    name: str | None = None  # a heading, or a number from 1
    scale: float | None = None  # to SI

    @property
    def number(self) -> int | None:
        return int(self.name) if self.name and re.fullmatch(r"[0-9]{1,6}", self.name) else None

    def find(self, headings: list[str]) -> list[int]:
        """The headings that match best: in any letter case, and then without their units."""
        if self.number is not None:
            return [self.number - 1] if 1 <= self.number <= len(headings) else []
        for name in [self.name] if self.name else QUANTITIES[self.quantity].names:
            for bare in (False, True):
                plain = [
                    self._parts(heading)[0] if bare else _plain(heading) for heading in headings
                ]
                if found := [i for i, heading in enumerate(plain) if heading == _plain(name)]:
                    return found
        return []

    def scale_under(self, heading: str) -> float | None:
        """The unit that was given, or else one that the heading names or is."""
        quantity, unit = QUANTITIES[self.quantity], self._parts(heading)[1]
        if self.scale or not unit:
            return self.scale or quantity.units.get(_plain(heading))
        if unit not in quantity.units and self.quantity != "command":
            raise ValueError(
                f"the column {heading[:60]!r} is in an unknown unit; give it with "
                f"--{self.quantity} COLUMN:UNIT ({quantity.choices})"
            )
        return quantity.units.get(unit)

    def _parts(self, heading: str) -> tuple[str, str | None]:
        """`time_us`, `Time (us)` and `time in us` are all time, in us."""
        heading, units = _plain(heading), "|".join(QUANTITIES[self.quantity].units)
        pattern = rf"(.*?)[_ ]?(?:[(\[] ?(?:in )?(.*?)\.? ?[)\]]|(?:[_ ]in)?[_ /] ?({units}))"
        split = re.fullmatch(pattern, heading[:200])
        return (split[1], split[2] or split[3]) if split else (heading, None)


def parse_column(quantity: str, option: str | None) -> Column:
    if option is None or ":" not in option:
        return Column(quantity, option)
    name, _, unit = option.rpartition(":")
    known, unit = QUANTITIES[quantity], _plain(unit)
    if unit in known.units:
        return Column(quantity, name, known.units[unit])
    if re.fullmatch(r"(\d{1,12}(\.\d*)?|\.\d+)(e-?\d)?", unit) and float(unit):
        return Column(quantity, name, known.whole / float(unit))
    raise ValueError(f"--{quantity} cannot have the unit {unit[:40]!r}; give {known.choices}")


def read_logs(
    paths: Sequence[Path],
    options: Mapping[str, str | None],
    angle_zero: AngleZero | None = None,
    unreadable: Callable[[ValueError], object] | None = None,
) -> list[Log]:
    """`options` are by quantity. A column may be missing from some of the files, but not all.

    Given `unreadable`, a file that cannot be read is left out, and the reason is passed to that.
    """
    wanted = [name for name in QUANTITIES if name == "time" or not _is_none(options.get(name))]
    columns = [parse_column(quantity, options.get(quantity)) for quantity in wanted]
    named = [column for column in columns if column.name and column.number is None]
    known = named + [Column(quantity) for quantity in QUANTITIES]

    def score(headings: list[str]) -> int:
        if columns[0].number and not named:  # a word in a stray line must not make it the header
            return 0
        return sum(bool(column.find(headings)) for column in known)

    for path in paths:
        check_file(path)
    sources, logs = [], []
    for path in paths:
        try:
            binary = path.suffix.lower() in ENDINGS
            sources.append(source := open_arrays(path) if binary else open_table(path, score))
            if isinstance(source, Table) and set(map(_plain, source.names)) >= OURS:
                logs.append(without_unwanted(_own_log(source), options))
            else:
                logs.append(_log(source, columns, angle_zero))
        except ValueError as why:
            if unreadable is None:
                raise
            unreadable(why)
    _require(sources, columns)
    return logs


def without_unwanted(log: Log, options: Mapping[str, str | None]) -> Log:
    """For a log of our own, in which no option but `none` is needed or heeded."""
    return replace(
        log,
        x=None if _is_none(options.get("position")) else log.x,
        theta=None if _is_none(options.get("angle")) else log.theta,
        u=None if _is_none(options.get("command")) else log.u,
    )


def _is_none(option: str | None) -> bool:
    return option is not None and _plain(option) == NONE


def _require(sources: list[Source], columns: list[Column]) -> None:
    for column in columns:
        if sources and column.name and not any(column.find(source.names) for source in sources):
            raise _missing(sources[0], column)


def _log(source: Source, columns: list[Column], angle_zero: AngleZero | None) -> Log:
    found = _places(source, columns)
    present = {column.quantity for column in found}
    if "time" not in present:
        raise _missing(source, columns[0])
    if not present & {"position", "angle"}:
        named = [column for column in columns if column.name and column not in found]
        raise _missing(source, named[0] if named else Column("angle"))
    arrays, note = source.read(list(found.values()))
    values, notes = {}, [note] if note else []
    for (column, index), numbers in zip(found.items(), arrays, strict=True):
        scale = column.scale_under(source.names[index])
        values[column.quantity] = numbers * (scale or 1.0)
        if column.quantity == "command":
            heading = source.names[index] or str(index + 1)
            notes += _saturate(source, heading, values["command"], scale is not None)
    time, x, theta, u = (values.get(quantity) for quantity in QUANTITIES)
    assert time is not None
    return Log(str(source.path), time, x, theta, u, angle_zero=angle_zero, notes=tuple(notes))


def _places(source: Source, columns: list[Column]) -> dict[Column, int]:
    """A column that the user has named is no longer any other quantity's by default."""
    taken = [i for column in columns if column.name for i in column.find(source.names)]
    spare = ["" if i in taken else name for i, name in enumerate(source.names)]
    places = {}
    for column in columns:
        matches = column.find(source.names if column.name else spare)
        if len(matches) > 1:
            raise ValueError(
                f"{source.path}: columns {matches[0] + 1} and {matches[1] + 1} could both be the "
                f"{column.quantity}; give the right one's number with --{column.quantity}"
            )
        if matches:
            places[column] = matches[0]
    if len(set(places.values())) < len(places):
        raise ValueError(
            f"{source.path}: one column is named for two quantities; check the options"
        )
    return places


def _own_log(table: Table) -> Log:
    """Leaves out the rows in which the cart is not homed or a hand may be on the pole."""
    place = {_plain(name): i for i, name in enumerate(table.names)}

    def free(cells: list[str]) -> bool:
        row = dict(enumerate(cells))
        return row.get(place["mode"], "").lower() != "waiting" and row.get(place["homed"]) != "0"

    arrays, note = table.read([place[n] for n in ("time", "x", "theta", "u", "command")], free)
    time, x, theta, u, command = arrays
    notes = [*filter(None, [note]), *_saturate(table, "u", u, scaled=True)]
    return Log(str(table.path), time, x, theta, u, command, notes=tuple(notes))


def _saturate(source: Source, heading: str, u: Floats, scaled: bool) -> list[str]:
    """Clip the commands in place, as the motor's driver did, unless their scale is in doubt."""
    beyond = int(np.sum(np.abs(u) > 1 + 1e-6))
    if beyond > (MAX_SATURATED * np.count_nonzero(u) if scaled else 0):
        raise ValueError(
            f"{source.path}: {beyond:,} commands go beyond full scale, by up to "
            f"{np.abs(u).max():.4g} times; give the value that means full power, as in "
            f"--command {heading[:60]}:255, or leave it out with --command {NONE}"
        )
    np.clip(u, -1.0, 1.0, out=u)
    return [f"{beyond:,} commands beyond full scale count as full power"] if beyond else []


def _missing(source: Source, column: Column) -> ValueError:
    path, option = source.path, f"--{column.quantity}"
    headings = [name[:40] for name in source.names[:40] if name]
    if column.number is not None:
        count = len(source.names)
        return ValueError(f"{path} has columns 1 to {count}, so no {column.number} for {option}")
    if not headings:
        return ValueError(
            f"{path} has no header; give its {len(source.names)} columns by number, as in "
            "--time 1:ms --angle 2:deg"
        )
    if not column.name:
        return ValueError(
            f"{path} has no {column.quantity} column; name one with {option} COLUMN[:UNIT], out "
            f"of {', '.join(headings)}"
        )
    return ValueError(
        f"{path} has no column {column.name[:60]!r} for {option}; {suggest(column.name, headings)}"
    )


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
