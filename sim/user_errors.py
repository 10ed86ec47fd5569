"""Telling users what went wrong in code of their own, in one line."""

import sysconfig
import traceback
from pathlib import Path

_PACKAGES = "controller", "firmware_bridge", "policies", "sim"
_NOT_THEIRS = (
    *(Path(__file__).parent.parent / package for package in _PACKAGES),
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
)


def described(error: BaseException) -> str:
    """The exception, and the last line of the user's own that it passed through."""
    what = f"{type(error).__name__}: {error}".removesuffix(": ")
    return what + own_line(traceback.extract_tb(error.__traceback__))


def own_line(stack: traceback.StackSummary) -> str:
    """Words to add to a message, such as " (pid.py, line 12)", if any line is the user's."""
    for frame in reversed(stack):
        file = Path(frame.filename)
        if not (frame.filename.startswith("<frozen") or any(map(file.is_relative_to, _NOT_THEIRS))):
            return f" ({file.name}, line {frame.lineno})"
    return ""
