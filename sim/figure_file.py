"""Figures as PNG or SVG files. Each names the command that drew it, which alone may replace it."""

from pathlib import Path
from typing import TYPE_CHECKING

from sim.outputs import Kind, check_output, head_of
from sim.storage import drafting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAKER_FIELDS = {".png": "Software", ".svg": "Creator"}  # in each format's own metadata


def check_figure(path: Path, command: str) -> None:
    """Refuse a place where `cartpole COMMAND` may not put its figure."""
    if path.suffix.lower() not in _MAKER_FIELDS:
        raise ValueError(f"cannot draw {path}: end its name with .png or .svg")
    marks = f"Software\0cartpole {command}", f"<dc:title>cartpole {command}</dc:title>"
    kind = Kind(
        f"a figure drawn by `cartpole {command}`",
        tuple(_MAKER_FIELDS),
        lambda old: any(mark.encode() in head_of(old) for mark in marks),
    )
    check_output(path, kind)


def save_figure(figure: "Figure", path: Path, command: str, dpi: int) -> None:
    check_figure(path, command)
    ending = path.suffix.lower()
    metadata = {_MAKER_FIELDS[ending]: f"cartpole {command}"}
    with drafting(path) as draft:
        figure.savefig(draft, format=ending[1:], dpi=dpi, metadata=metadata)
