"""Columns of numbers from a CSV file, as loggers and spreadsheets really write them."""

import csv
import itertools
import math
import re
import statistics
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sim.dynamics import Floats
from sim.logs.cells import (
    Parser,
    labelled,
    looks_numeric,
    may_be_grouped,
    number_parser,
    time_parser,
)
from sim.logs.units import QUANTITIES

MAX_PREAMBLE = 1000  # lines above the header
MAX_LINE = 100_000  # characters
MAX_UNREADABLE = 0.2  # of the rows
FORMATS = "a log is CSV in UTF-8, a workbook, or a MAT or NPZ file"
SEPARATORS = ";\t|, "
LABELS = ":"  # in place of a separator: each cell has its heading before it

_COMMENT = ("#", "%", "//")
_MONITOR_STAMP = re.compile(r"\A\d\d:\d\d:\d\d[.:]\d{3} -> ")  # the Arduino IDE's time of arrival
_SAMPLE = 50  # rows of numbers that end the search for a header

Lines = Callable[[], Iterable[str]]


@dataclass(frozen=True)
class Table:
    name: str
    lines: Lines
    names: list[str]  # empty ones, if it has no header
    separator: str
    header: int  # the number of the line above the rows

    unread = ""  # as in `Arrays`

    def read(
        self, columns: Sequence[int], wanted: Callable[[list[str]], bool] | None = None
    ) -> tuple[Floats, str]:
        """An array for each column, with NaN in a row that cannot be read, and the first reason."""
        number = number_parser(self._decimal_mark(columns))
        parsers = list(zip(columns, [time_parser(number)] + [number] * len(columns), strict=False))
        values, rows, bad, first_bad = array("d"), 0, 0, ""
        for line, cells in self._rows():
            rows += 1
            try:
                numbers = [self._cell(cells, column, parse) for column, parse in parsers]
            except ValueError as error:
                bad, first_bad = bad + 1, first_bad or f"line {line}: {error}"
                numbers = [math.nan] * len(columns)
            if wanted is None or wanted(cells):
                values.extend(numbers)
        if not rows:
            raise ValueError(f"{self.name} has no rows below its header")
        if bad > max(MAX_UNREADABLE * rows, 3):
            raise ValueError(
                f"{self.name}: {bad:,} of {rows:,} rows cannot be read, the first at {first_bad}; "
                "each row needs a plain number in each named column"
            )
        # The last row may have been cut inside a number, and nothing would show it.
        return np.frombuffer(values).reshape(-1, len(columns))[:-1].T, first_bad

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        for number, line in itertools.islice(_numbered(self.lines), self.header, None):
            if not line.lstrip().startswith(_COMMENT) and (cells := self._cells(line)):
                yield number, cells

    def _cells(self, line: str) -> list[str]:
        if self.separator != LABELS:
            return _split(line, self.separator)
        headings, cells = labelled(line)
        return cells if list(headings) == self.names else [""] * len(cells)

    def _cell(self, cells: list[str], column: int, parse: Parser) -> float:
        if len(cells) > len(self.names) and any(map(looks_numeric, cells[len(self.names) :])):
            raise ValueError(f"it has {len(cells)} cells under {len(self.names)} headings")
        if len(cells) < len(self.names) and not any(self.names):
            raise ValueError(f"it has {len(cells)} cells, where most rows have {len(self.names)}")
        text = cells[column] if column < len(cells) else ""
        try:
            if math.isfinite(number := parse(text)):
                return number
        except ValueError:
            pass
        name = self.names[column][:40] or f"column {column + 1}"
        raise ValueError(f"{name} is {repr(text[:40]) if text else 'empty'}")

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        """The mark that the first rows use as no thousands separator could be used."""
        votes, doubtful = {".": 0, ",": 0}, ""
        for line, cells in itertools.islice(self._rows(), 2000):
            for text in (cells[column] for column in columns if column < len(cells)):
                if last := re.fullmatch(r"[^:]*([.,])\d+(?:[eE][-+]?\d+)?", text):
                    if not may_be_grouped(text, mark := last[1]):
                        votes[mark] += 1
                    elif mark == "," and text.count(mark) == 1:
                        doubtful = doubtful or f"line {line}: {text!r}"
        if doubtful and not any(votes.values()):
            raise ValueError(
                f"{self.name}, {doubtful} may hold a decimal comma or a thousands separator; save "
                "the numbers with a decimal point and no separator"
            )
        return "," if votes[","] > votes["."] else "."


def open_table(name: str, lines: Lines, score: Callable[[list[str]], int]) -> Table:
    """The header is the line that `score` rates highest. If it knows none of the headings, the
    header is the line above the numbers, provided that it has a cell for each of them."""
    head = list(itertools.islice(_numbered(lines), MAX_PREAMBLE + _SAMPLE))
    if any("\0" in line for _, line in head) and not any(_numeric_shape(line) for _, line in head):
        raise ValueError(f"{name} is not text; {FORMATS}")
    if names := _labels([line for _, line in head]):
        return Table(name, lines, names, LABELS, 0)
    best, rank, numeric = None, (1, 0), []
    for number, line in head:
        if shape := _numeric_shape(line):
            numeric.append((number, shape))
            if best and numeric[-_SAMPLE:][0][0] > best.header and len(numeric) >= _SAMPLE:
                break
            continue
        for separator in SEPARATORS:
            names = _split(line.lstrip("#%/ "), separator)
            rating = score(names), int(separator != " ")
            if (separator in line or separator == SEPARATORS[0]) and rating >= rank:
                best, rank = Table(name, lines, names, separator, number), rating
    if best:
        return _with_units(best, dict(head).get(best.header + 1, ""))
    if not numeric:
        raise ValueError(f"{name} has no rows of numbers; {FORMATS}")
    separator, width = statistics.mode(shape for _, shape in numeric)
    first = next(number for number, shape in numeric if shape == (separator, width))
    above = [line for _, line in head[: first - 1] if line.strip()]
    names = _split(above[-1].lstrip("#%/ "), separator) if above else []
    if len(names) < width or _numeric_shape(above[-1]):
        names = [""] * width
    return Table(name, lines, names, separator, first - 1)


def _labels(lines: list[str]) -> list[str]:
    """The headings, if most lines have the same labels before their numbers."""
    rows = [labelled(line) for line in lines if line.strip() and not line.startswith(_COMMENT)]
    labels = [headings for headings, cells in rows if sum(map(looks_numeric, cells)) > 1]
    usual = statistics.mode(labels or [()])
    return list(usual) if labels.count(usual) > len(rows) / 2 else []


def _with_units(table: Table, below: str) -> Table:
    """A row of units under the header joins the headings."""
    units = [cell.strip("()[]") for cell in _split(below.lstrip("#%/ "), table.separator)]
    known = {unit for quantity in QUANTITIES.values() for unit in quantity.units}
    if not known & {unit.casefold() for unit in units} or any(map(looks_numeric, units)):
        return table
    pairs = zip(table.names, units + [""] * len(table.names), strict=False)
    names = [
        f"{name} ({unit})" if unit and not name.endswith((")", "]")) else name
        for name, unit in pairs
    ]
    return replace(table, names=names, header=table.header + 1)


def lines_of(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from iter(lambda: file.readline(MAX_LINE), "")
    except OSError as error:
        raise ValueError(f"cannot read the log {path}: {error.strerror}") from None


def _numbered(lines: Lines) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines(), 1):
        yield number, _MONITOR_STAMP.sub("", line) if "->" in line else line


def _split(line: str, separator: str) -> list[str]:
    """One line at a time, so that a stray quote cannot swallow the next. No empty cells trail."""
    cells = [
        c.strip() for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _numeric_shape(line: str) -> tuple[str, int] | None:
    """The separator and the number of cells, if the line is a row of data."""
    rows = {mark: cells for mark in SEPARATORS if len(cells := _split(line, mark)) > 1}
    rows = rows or {SEPARATORS[0]: [line.strip()]}
    shares = {mark: statistics.mean(map(looks_numeric, cells)) for mark, cells in rows.items()}
    mark = max(shares, key=shares.__getitem__)
    return (mark, len(rows[mark])) if shares[mark] > 0.5 else None
