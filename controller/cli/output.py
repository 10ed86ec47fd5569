"""Results go to standard output; progress and errors go to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def teller() -> Callable[[str], None]:
    """A `tell` that never waits: when nobody reads standard error, it drops lines instead."""
    import queue
    import threading

    lines: queue.Queue[str] = queue.Queue(maxsize=1000)

    def write() -> None:
        # With no buffer it has no lock to hold at exit. Unlike `os.write`, it suits a console too.
        with suppress(OSError), open(sys.stderr.fileno(), "wb", 0, closefd=False) as stream:
            while True:
                stream.write(f"{printable(lines.get())}\n".encode())

    def say(text: str) -> None:
        with suppress(queue.Full):
            lines.put_nowait(text)

    threading.Thread(target=write, daemon=True).start()
    return say


def report(values: Mapping[str, Any], as_json: bool, text: str | Mapping[str, object]) -> None:
    """Print `values` as JSON, or else `text`: a sentence, or labelled rows."""
    if as_json:
        print(json.dumps(values, allow_nan=False), flush=True)
    else:
        print(printable(text) if isinstance(text, str) else rows(text), flush=True)


def rows(labelled: Mapping[str, object]) -> str:
    """Aligned lines, leaving out the values that are None."""
    shown = {label: value for label, value in labelled.items() if value is not None}
    width = max(map(len, shown), default=0)
    lines = (f"{label:<{width}}  {value}".replace("\n", " ") for label, value in shown.items())
    return printable("\n".join(lines))


@cache
def announce_compiling() -> None:
    from sim import jit, kernel_cache

    def announce() -> None:
        how_often = "once only, under a minute"
        if not kernel_cache.is_writable():
            how_often = "each time, until NUMBA_CACHE_DIR names a folder that can be written"
        tell(f"Compiling for this computer: {how_often}.")

    jit.on_first_compile(announce)


@contextmanager
def progress(title: str) -> Iterator[Callable[..., None]]:
    """Gives `update(fraction, remark="")`: a bar on a terminal, and elsewhere a line a remark."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    announce_compiling()
    console = Console(stderr=True)
    name, said = (
        TextColumn(f"{{task.{f}}}", markup=False) for f in ("description", "fields[said]")
    )
    columns = name, BarColumn(24), TimeElapsedColumn(), said
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task, tenths = bar.add_task(printable(title), total=1, said=""), -1

        def update(fraction: float, remark: str = "") -> None:
            nonlocal tenths
            if int(10 * fraction) < tenths:  # another round has begun
                tenths = -1
            bar.update(task, completed=min(fraction, 0.999), said=printable(remark))
            if remark and not console.is_terminal and int(10 * fraction) > tenths:
                tenths = int(10 * fraction)
                tell(f"{title}: {fraction:4.0%}  {remark}")

        yield update
