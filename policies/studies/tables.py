"""Rows of results, as CSV and as Markdown."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sim.files.storage import write_whole


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """A column for each key of any row. A row that lacks one leaves the cell empty."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in rows for key in row}))
    writer.writeheader()
    writer.writerows(rows)
    write_whole(path, text.getvalue().encode())


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )
