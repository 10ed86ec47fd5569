"""The number in one cell of a text file."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from sim.logs.units import QUANTITIES

Parser = Callable[[str], float]

MAX_LABELLED = 1000  # characters in a line of labelled numbers

_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{0} '’\u00a0\u202f]\d{{3}})+(?:[{1}]\d*)?"
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\S*")
_NUMBER = re.compile(r"[-+−]?[\d.,]+(?:[eE][-+]?\d+)?")
_UNIT = "|".join(unit for quantity in QUANTITIES.values() for unit in quantity.units)
_LABELLED = re.compile(
    r"\b(?P<label>[^\W\d]\w{0,40}(?: ?[(\[][^)\]]{1,20}[)\]])?) ?[:=][ \t]{0,20}"
    r"(?P<cell>[^\s,;|]{1,60}?(?:,\d+)?)"
    rf"(?: ?(?P<unit>{_UNIT})(?! ?[:=]))?(?=[\s;|]|,(?!\d)|$)"
)


def labelled(line: str) -> tuple[tuple[str, ...], list[str]]:
    """The headings and the cells of a line such as `t:12,angle:3.5` or `t = 12 ms  x = 3 cm`."""
    found = _LABELLED.findall(line) if len(line) <= MAX_LABELLED else []
    headings = tuple(f"{label} ({unit})" if unit else label for label, _, unit in found)
    return headings, [cell for _, cell, _ in found]


def looks_numeric(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (_NUMBER, _CLOCK, _DATE))


def may_be_grouped(text: str, mark: str) -> bool:
    """Whether `mark`, a point or a comma, could be separating thousands."""
    return bool(re.fullmatch(_GROUPED.format(mark, ".,".replace(mark, "")), text))


def number_parser(decimal_mark: str) -> Parser:
    other = ".,".replace(decimal_mark, "")
    grouped = re.compile(_GROUPED.format(other, decimal_mark))

    def parse(text: str) -> float:
        text = text.replace("−", "-")
        if grouped.fullmatch(text):
            text = re.sub(rf"[^-\d{decimal_mark}]", "", text)
        elif other in text:
            raise ValueError(text)
        return float(text.replace(decimal_mark, "."))

    return parse


def time_parser(parse_number: Parser) -> Parser:
    """Also reads `07:11.92`, `14:07:11.92` and ISO dates with a time, as seconds."""

    def parse(text: str) -> float:
        if ":" not in text:
            return parse_number(text)
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, seconds = (float(n.replace(",", ".")) for n in clock.groups("0"))
            return 3600 * hours + 60 * minutes + seconds
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    return parse
