"""The person at the keyboard."""

import io
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread

from controller.cli.output import printable, tell

POLL = 0.1  # s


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
        self._forget_typing()
        self.ask(f"{request}. Then press Enter", "")

    def agrees(self, request: str, has_lapsed: Callable[[], bool]) -> bool:
        """Only a bare Enter or a yes is consent. The end of the input is not."""
        self._forget_typing()
        _prompt(f"{request}: ")
        while not has_lapsed():
            if line := self._line():
                return line.strip().lower() in ("", "y", "yes")
            if line == "":
                time.sleep(POLL)
        tell("")
        return False

    def _forget_typing(self) -> None:
        """An Enter from before a question must not set the cart moving."""
        while sys.stdin.isatty() and self._line():
            pass

    def _line(self) -> str | None:
        """None if no line comes in a moment, and "" if the input has ended."""
        if not self._reading:
            self._reading = reading = Future[bytes]()
            # With no buffer, it has no lock to hold at exit.
            assert isinstance(sys.stdin.buffer, io.BufferedReader)
            raw = sys.stdin.buffer.raw
            Thread(target=lambda: reading.set_result(raw.readline()), daemon=True).start()
        if not wait([self._reading], POLL).done:
            return None
        line, self._reading = self._reading.result(), None
        return line.decode(sys.stdin.encoding, "replace")


def _prompt(text: str) -> None:
    """Where nothing echoes an Enter, the line is ended here."""
    print(printable(text), end="" if sys.stdin.isatty() else "\n", file=sys.stderr, flush=True)
