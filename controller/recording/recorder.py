"""The service's recorder: a file for each run or fault, written by a thread of its own."""

import contextlib
import errno
import itertools
import os
import shutil
import tempfile
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from controller.loop.events import Kind
from controller.loop.tick import Tick
from controller.recording import shelf
from controller.recording.signature import SUFFIX
from controller.recording.unrecorded import Unrecorded
from controller.recording.writer import Writer
from sim.rig import Rig

MARGIN = 2.0  # s recorded before and after a run or a fault
FLUSH = 0.4  # s between writes, which is what a killed service can lose
BACKLOG = 3000  # ticks kept for a slow disk: a minute at 50 Hz
RESERVE = 200_000_000  # bytes left free, or on a small disk a tenth of it
NEARLY_FULL = "the disk is nearly full"
ANYONE = ""  # in place of an owner, for the last run of all
CLOSING = 10.0  # s for which a service that is ending waits for the disk


def default_folder() -> Path:
    return platformdirs.user_data_path("cartpole") / "recordings"


def room_in(folder: Path) -> int:
    """The bytes that may still be recorded there, or less than 0 if recording has paused."""
    disk = shutil.disk_usage(folder)
    return disk.free - min(RESERVE, disk.total // 10)


class _Kept(NamedTuple):
    tick: Tick
    policy: bytes | None  # the file of the policy that the tick names


@dataclass
class _Take:
    """One recording. Each count is changed by one thread only."""

    rig: Rig
    started: float  # Unix time
    about: dict[str, str]
    run: int
    queue: deque[_Kept] = field(default_factory=deque)
    dropped: int = 0  # ticks that never got into the queue
    over: bool = False
    problem: str | None = None  # why its ticks were last lost

    writer: Writer | None = None  # this and the rest belong to the writing thread
    file: str | None = None
    unwritten: int = 0


class Recorder:
    """Adding a tick never waits for the disk. Ticks that it cannot take are counted."""

    def __init__(self, folder: Path | None, rig: Rig, plant: str) -> None:
        self.folder = _prepared(folder or default_folder())
        self._rig, self._plant = rig, plant
        self._policies: dict[str, bytes] = {}
        self._latest: Tick | None = None
        self._before: deque[_Kept] = deque(maxlen=min(round(MARGIN / rig.loop.period), 1000))
        self._take: _Take | None = None  # the one that is getting ticks
        self._until = 0.0  # s on the plant's clock, at which it ends unless more happens
        self._takes: deque[_Take] = deque()  # those not yet closed
        self._queued = self._dropped = 0
        self._written = self._unwritten = 0
        self._newest: _Take | None = None
        self._last_runs: dict[str, _Take] = {}  # by owner
        self._unrecorded = Unrecorded(self.folder)
        self._problem: str | None = None  # why ticks were last lost
        self._failing = False
        self._writing, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)
        self._thread.start()

    def add_policy(self, policy_id: str, encoded: bytes) -> None:
        """Called just before the policy is offered to the loop, which may still refuse it."""
        held = (self._latest.policy, self._latest.previous_policy) if self._latest else ()
        self._policies = {key: file for key, file in self._policies.items() if key in held}
        self._policies[policy_id] = encoded

    def policy(self, policy_id: str | None) -> bytes | None:
        """The file of the active policy, or of the one before."""
        return self._policies.get(policy_id or "")

    def use_rig(self, rig: Rig) -> None:
        """A recording has one rig, so another ends it."""
        if rig is not self._rig:
            self._rig = rig
            self._end_take()
            self._before.clear()

    def add_tick(self, tick: Tick) -> None:
        last, self._latest = self._latest, tick
        owners = [event.by for event in tick.happened if event.kind is Kind.BEGAN and event.by]
        eventful = owners or tick.mode.busy or tick.fault not in (None, last and last.fault)
        if last and (take := self._take):
            if skipped := tick.tick - last.tick - 1:
                self._drop(take, skipped, "the service fell behind the loop")
            if tick.flight != take.run or (tick.time > self._until and not eventful):
                self._end_take()
        if eventful:
            self._until = tick.time + MARGIN
            self._take = self._take or self._begin(tick, owners)
        if owners and self._take:
            self._last_runs |= dict.fromkeys([*owners, ANYONE], self._take)
        kept = _Kept(tick, self._policies.get(tick.policy or ""))
        if self._take:
            self._enqueue(self._take, kept)
        else:
            self._before.append(kept)

    def obstacle(self, policy_id: str | None = None) -> str | None:
        """Why a run of that policy would not be recorded now, if so. It waits for the disk."""
        try:
            self._require_room({policy_id: self._policies.get(policy_id, b"")} if policy_id else {})
            with tempfile.TemporaryFile(dir=self.folder) as file:
                file.write(bytes(4096))
        except OSError as error:
            return f"{error.strerror}, in {self.folder}"
        return None

    def last_run(self, owner: str) -> dict[str, Any] | None:
        """What became of the last run that this owner began, if there has been one."""
        if take := self._last_runs.get(owner):
            lost = take.dropped + take.unwritten
            return {"file": take.file, "lost": lost, "problem": take.problem}
        if owner in self._unrecorded:
            return {"file": None, "lost": None, "problem": "the disk could not take it at the time"}
        return None

    def status(self) -> dict[str, Any]:
        file = self._newest.file if self._newest else None
        recording, lost = bool(self._takes), self._dropped + self._unwritten
        if self._failing:
            summary = f"not recording: {self._problem}"
        elif file:
            summary = f"{'writing' if recording else 'last wrote'} {file}"
        else:
            summary = f"{'writing' if recording else 'ready'}, in {self.folder}"
        if lost:
            summary += f"; {lost:,} ticks lost" + ("" if self._failing else f" ({self._problem})")
        return {
            "summary": summary,
            "folder": str(self.folder),
            "file": file,
            "recording": recording,
            "unfinished": [take.file for take in self._takes.copy() if take.file],
            "written": self._written,
            "lost": lost,
            "problem": self._problem,
        }

    def flush(self) -> None:
        """Write all that is waiting."""
        with self._writing:
            while self._takes:
                take = self._takes[0]
                over = take.over  # read first: no tick follows it
                self._write(take, [take.queue.popleft() for _ in range(len(take.queue))])
                if not over:
                    break
                self._finish(take)
                self._takes.popleft()
            for owner, take in self._last_runs.copy().items():
                if take.file:
                    self._unrecorded.discard(owner)
                elif take.problem:
                    self._unrecorded.add(owner)

    def close(self) -> None:
        self._end_take()
        self._closing.set()
        self._thread.join(CLOSING)

    def _end_take(self) -> None:
        if self._take:
            self._take.over, self._take = True, None

    def _begin(self, tick: Tick, owners: list[str]) -> _Take:
        lead = tick.time - (self._before[0].tick if self._before else tick).time
        facts = {
            "owner": owners[-1] if owners else tick.owner,
            "policy_name": tick.policy_name,
            "run_name": tick.run_name if tick.mode.busy else None,  # or it names an earlier run
            "began": "; ".join(tick.events) or tick.mode,
        }
        about = {key: fact for key, fact in facts.items() if fact}
        take = _Take(self._rig, time.time() - lead, about, tick.flight)
        self._takes.append(take)
        self._newest = take
        while self._before:
            self._enqueue(take, self._before.popleft())
        return take

    def _enqueue(self, take: _Take, kept: _Kept) -> None:
        if self._queued - self._written - self._unwritten >= BACKLOG:
            self._drop(take, 1, "the disk is too slow")
        else:
            self._queued += 1
            take.queue.append(kept)

    def _drop(self, take: _Take, ticks: int, problem: str) -> None:
        self._problem = take.problem = problem
        take.dropped += ticks
        self._dropped += ticks

    def _work(self) -> None:
        while not self._closing.wait(FLUSH):
            self.flush()
            if not self._takes:
                self._look_ahead()
        self.flush()

    def _look_ahead(self) -> None:
        """So that a full disk is seen before a run, and not only after it."""
        with contextlib.suppress(OSError):
            self._failing = room_in(self.folder) < 0
            if self._failing:
                self._problem = f"{NEARLY_FULL}, in {self.folder}"

    def _write(self, take: _Take, batch: list[_Kept]) -> None:
        if not batch:
            return
        policies = {tick.policy: file for tick, file in batch if tick.policy and file}
        try:
            new = take.writer.unattached(policies) if take.writer else policies
            self._require_room(new)
            take.writer = take.writer or self._open(take)
            take.writer.write([tick for tick, _ in batch], new)
        except OSError as error:
            self._problem, self._failing = f"{error.strerror}, in {self.folder}", True
            take.problem = self._problem
            take.unwritten += len(batch)
            self._unwritten += len(batch)
        else:
            self._failing = False
            self._written += len(batch)

    def _require_room(self, policies: dict[str, bytes]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        needed = sum(shelf.room_needed(key, file, self.folder) for key, file in policies.items())
        if room_in(self.folder) < needed:
            raise OSError(errno.ENOSPC, NEARLY_FULL)

    def _open(self, take: _Take) -> Writer:
        stem = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(take.started))
        for number in itertools.count(1):
            path = self.folder / (stem + (f"_{number}" if number > 1 else "") + SUFFIX)
            with contextlib.suppress(FileExistsError):
                about = {"plant": self._plant, **take.about}
                writer = Writer(path, take.rig, about, take.started, shelving=True)
                break
        take.file = path.name
        return writer

    def _finish(self, take: _Take) -> None:
        if take.writer:
            with contextlib.suppress(OSError):
                if lost := take.dropped + take.unwritten:
                    take.writer.note_losses(lost, str(self._problem))
            take.writer.close()


def _prepared(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise ValueError(f"cannot record in {folder}: {cause}; choose another --record") from None
    if not os.access(folder, os.W_OK):
        raise ValueError(f"cannot record in {folder}: no permission; choose another --record")
    return folder.absolute()
