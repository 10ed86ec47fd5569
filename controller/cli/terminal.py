"""The person at the keyboard."""

import io
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread

from controller.cli.output import printable, tell

POLL = 0.1  # s
YES = "", "y", "yes"


class Terminal:
    """Lines are read by a thread, so that a question can also be answered from elsewhere."""

    def __init__(self) -> None:
        self._reading: Future[bytes] | None = None

    def tell(self, text: str) -> None:
        tell(text)

    def ask(self, question: str, default: str | None) -> str:
        while True:
            _prompt(f"{question}{f' [{default}]' if default else ''}: ")
            while (line := self._line()) is None:
                pass
            if not line:
                raise ValueError("the input ended with a question unanswered; --yes asks none")
            if (answer := line.strip() or default) is not None:
                return answer

    def wait(self, request: str) -> None:
        while sys.stdin.isatty() and self._line():  # as below
            pass
        while self.ask(f"{request}. Then press Enter", "").lower() not in YES:
            tell("Nothing happens until you press just Enter. Ctrl-C ends it.")

    def agrees(self, request: str, has_lapsed: Callable[[], bool], afresh: bool) -> bool:
        """An Enter from before the question must not set the cart moving, nor the input's end."""
        stale = afresh or sys.stdin.isatty()  # until there has been a moment without a line
        if not stale:
            _prompt(f"{request}: ")
        while not has_lapsed():
            if (line := self._line()) and not stale:
                return line.strip().lower() in YES
            if stale and not line:
                stale = False
                _prompt(f"{request}: ")
            if line == "":
                time.sleep(POLL)
        tell("")
        return False

    def _line(self) -> str | None:
        """None if no line comes in a moment, and "" if the input has ended."""
        if not self._reading:
            self._reading = reading = Future[bytes]()
            Thread(target=lambda: reading.set_result(_read_line()), daemon=True).start()
        if not wait([self._reading], POLL).done:
            return None
        line, self._reading = self._reading.result(), None
        return line.decode(sys.stdin.encoding, "replace")


def _read_line() -> bytes:
    """With no buffer, it has no lock to hold at exit."""
    assert isinstance(sys.stdin.buffer, io.BufferedReader)
    try:
        return bytes(sys.stdin.buffer.raw.readline())
    except OSError:  # the terminal was closed
        return b""


def _prompt(text: str) -> None:
    """Where nothing echoes an Enter, the line is ended here."""
    print(printable(text), end="" if sys.stdin.isatty() else "\n", file=sys.stderr, flush=True)
