"""Figures and animations. Each names the command that drew it, which alone may replace it."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sim.files.outputs import Kind, check_output, head_of
from sim.files.storage import drafting

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PIL.Image import Image

_MAKER_FIELDS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}  # in their metadata
_MATPLOTLIB_PDF = b"%PDF-1.4\n%\xac\xdc \xab\xba\n"


def check_figure(path: Path, command: str) -> None:
    """Refuse a place where `cartpole COMMAND` may not put its figure."""
    if path.suffix.lower() not in _MAKER_FIELDS:
        raise ValueError(f"cannot draw {path}: end its name with .png, .svg or .pdf")
    name = f"a figure drawn by `cartpole {command}`"
    check_output(path, Kind(name, tuple(_MAKER_FIELDS), partial(_is_by, f"cartpole {command}")))


def save_figure(figure: "Figure", path: Path, command: str, dpi: int) -> None:
    from matplotlib import rc_context

    check_figure(path, command)
    ending = path.suffix.lower()
    metadata = {_MAKER_FIELDS[ending]: f"cartpole {command}"}
    true_type = rc_context({"pdf.fonttype": 42})  # publishers refuse the default, Type 3
    with drafting(path) as draft, true_type, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(draft, format=ending[1:], dpi=dpi, metadata=metadata)


def check_animation(path: Path, command: str) -> None:
    name = f"an animation drawn by `cartpole {command}`"
    check_output(path, Kind(name, (".gif",), partial(_is_by, f"cartpole {command}")))


def save_animation(frames: Iterator["Image"], seconds: float, path: Path, command: str) -> None:
    """A GIF that shows each frame for `seconds`, and repeats for ever."""
    check_animation(path, command)
    about = {"duration": round(1000 * seconds), "loop": 0, "comment": f"cartpole {command}"}
    with drafting(path) as draft:
        next(frames).save(draft, "GIF", save_all=True, append_images=frames, **about)


def one_line(text: str) -> str:
    """A user's text, fit for a label."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:120])


def _is_by(maker: str, path: Path) -> bool:
    """A report may hold our figure's metadata as well, so a PDF must also begin as ours do."""
    if (head := head_of(path)).startswith(_MATPLOTLIB_PDF):
        return f"/Creator ({maker})".encode() in path.read_bytes()
    if head.startswith(b"GIF"):
        return b"!\xfe%c%b\0" % (len(maker), maker.encode()) in head  # a comment block
    marks = f"Software\0{maker}", f"<dc:title>{maker}</dc:title>"
    return any(mark.encode() in head for mark in marks)
