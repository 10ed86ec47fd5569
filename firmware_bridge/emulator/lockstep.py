"""A host whose clock is the bench's: time passes only while it waits, so runs are repeatable."""

import functools
import select
from typing import TYPE_CHECKING

import serial

from firmware_bridge.board import Host
from firmware_bridge.emulator.bench import STEP, Bench
from firmware_bridge.port import READ_TIMEOUT, open_port

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


def lockstep(bench: Bench) -> Host:
    """Every byte still goes through pyserial and the pseudo-terminal."""

    class Port(serial.Serial):
        def open(self) -> None:
            self.write_timeout = None  # it is on the wall's clock, and the bench takes all at once
            super().open()
            bench.listen()

        def write(self, data: "ReadableBuffer") -> int | None:
            written = super().write(data)
            bench.listen()
            return written

        def read(self, size: int = 1) -> bytes:
            steps = (bench.step() for _ in range(round(READ_TIMEOUT / STEP)))
            return super().read(size) if self.in_waiting or any(steps) else b""

        @property
        def in_waiting(self) -> int:
            select.select([self], [], [], 0)  # waits for bytes that the kernel is still passing on
            return super().in_waiting

    return Host(functools.partial(open_port, form=Port), lambda: bench.time, bench.run)
