"""Whoever is at the rig, as the procedures that need them see them."""

from collections.abc import Callable
from typing import Protocol


class Person(Protocol):
    def tell(self, text: str) -> None: ...

    def ask(self, question: str, default: str | None) -> str: ...

    def wait(self, request: str) -> None:
        """Until they say that they have done it."""

    def agrees(self, request: str, has_lapsed: Callable[[], bool], afresh: bool) -> bool:
        """True once they say so, and False if the question has lapsed first.

        `afresh`: not even a script's answer counts, if it was given ahead.
        """
