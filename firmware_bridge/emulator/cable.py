"""The USB cable: a pseudo-terminal at a path, and the damage that frames may take on the way."""

import contextlib
import fcntl
import os
import random
import struct
import termios
import tty
from collections import Counter, deque
from pathlib import Path

import filelock

DAMAGES = ("corrupted", "dropped", "duplicated", "split")
SPLIT_DELAY = 3  # ms between the halves of a split frame
ADAPTER_CLOCK = 1.002  # against the board's, so that its timer meets the ticks at every phase


class Line:
    """One direction of the link. It passes on whole frames, and damages a share of them."""

    def __init__(self, seed: int) -> None:
        self.noise = 0.0  # the chance of each kind of damage, for each frame
        self.damaged: Counter[str] = Counter()
        self._rng = random.Random(seed)
        self._unfinished = b""
        self._late: deque[bytes] = deque()  # what leaves in each of the coming milliseconds

    def carry(self, data: bytes) -> bytes:
        """Called each millisecond with what enters the line. Returns what leaves it."""
        if data or self._unfinished:
            self._unfinished += data
            if not data or (self._unfinished.endswith(b"\0") and len(self._unfinished) > 1):
                frame, self._unfinished = self._unfinished, b""
                self._late.extend(self._damage(frame))
        return self._late.popleft() if self._late else b""

    def _damage(self, frame: bytes) -> list[bytes]:
        draw = self._rng.random()
        if draw >= self.noise * len(DAMAGES):
            return [frame]
        damage = DAMAGES[int(draw / self.noise)]
        self.damaged[damage] += 1
        at = self._rng.randrange(len(frame))
        flipped = bytes([frame[at] ^ self._rng.randrange(1, 256)])
        return {
            "corrupted": [frame[:at] + flipped + frame[at + 1 :]],
            "dropped": [],
            "duplicated": [frame + frame],
            "split": [frame[:at], *[b""] * (SPLIT_DELAY - 1), frame[at:]],
        }[damage]

    def garble(self, data: bytes) -> bytes:
        """What a receiver at another baud rate makes of these bytes."""
        return self._rng.randbytes(len(data))


class Adapter:
    """A USB adapter. As FTDI's do, it holds bytes for the host until its latency timer ends."""

    def __init__(self, latency_ms: float) -> None:
        self._latency_ms, self._timer_ms, self._held = latency_ms, 0.0, b""

    def carry(self, data: bytes) -> bytes:
        """Called each millisecond with what the board sent. Returns what goes to the host."""
        self._held += data
        self._timer_ms += ADAPTER_CLOCK
        if self._timer_ms < self._latency_ms:
            return b""
        self._timer_ms = min(self._timer_ms - self._latency_ms, 1.0)
        data, self._held = self._held, b""
        return data


class Cable:
    """While plugged in, `link` is a serial device."""

    def __init__(self, link: Path) -> None:
        self.link = link
        self.plugged = False
        self._lock_path = link.with_name(f".{link.name}.lock")
        self._lock = filelock.FileLock(self._lock_path, blocking=False, thread_local=False)

    def plug(self) -> None:
        self._claim_link()
        self._master, self._slave = os.openpty()  # an open slave spares the master hang-ups
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        fcntl.ioctl(self._master, termios.TIOCPKT, struct.pack("i", 1))
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(os.ttyname(self._slave))
        self.plugged = True

    def unplug(self) -> None:
        if self.plugged:
            self.plugged = False
            self.link.unlink(missing_ok=True)
            self._lock_path.unlink(missing_ok=True)
            self._lock.release()
            os.close(self._master)
            os.close(self._slave)

    def read(self) -> tuple[bytes, bool]:
        """What the host has written, and whether it has just opened the port.

        A pseudo-terminal has no DTR line. But it does tell of a flush, which comes with each open.
        """
        data, opened = b"", False
        with contextlib.suppress(BlockingIOError):
            while self.plugged and len(data) < 4096:
                packet = os.read(self._master, 4096)
                data += packet[1:]
                opened |= bool(packet[0] & termios.TIOCPKT_FLUSHREAD)
        if data or opened:  # a real port drops this flag at its last close, which ours never has
            fcntl.ioctl(self._slave, termios.TIOCNXCL)
        return data, opened

    def write(self, data: bytes) -> int:
        """Returns how many bytes found room. The rest is lost, as when nobody reads a port."""
        with contextlib.suppress(BlockingIOError):
            return os.write(self._master, data) if self.plugged else 0
        return 0

    def runs_at(self, baud: float) -> bool:
        """Whether the host has set the port within the 4% of this rate that a UART forgives."""
        speed = termios.tcgetattr(self._slave)[5] if self.plugged else None
        rates = (9600, 19200, 38400, 57600, 115200, 230400)
        return any(speed == getattr(termios, f"B{r}") and abs(baud / r - 1) < 0.04 for r in rates)

    def _claim_link(self) -> None:
        """Only the link that a dead emulator left behind may be replaced."""
        left_behind = self.link.is_symlink() and self._lock_path.exists()
        if (self.link.is_symlink() or self.link.exists()) and not left_behind:
            raise ValueError(f"{self.link} exists already; give --link a path that is free")
        if not self.link.parent.is_dir():
            raise ValueError(f"the folder {self.link.parent} does not exist; make it first")
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise ValueError(f"another emulator is using {self.link}; stop it first") from None
