"""Asking the service from asyncio, although a `Client` blocks."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from controller.client import Client

Answer = TypeVar("Answer")
Connect = Callable[[], Client]


def ask(connect: Connect, question: Callable[[Client], Answer]) -> "asyncio.Future[Answer]":
    """On a new connection and a daemon thread.

    In a pool it could queue, and Ctrl-C would wait for a homing.
    """
    answer: Future[Answer] = Future()
    answer.set_running_or_notify_cancel()

    def work() -> None:
        try:
            with connect() as client:
                answer.set_result(question(client))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(answer)
