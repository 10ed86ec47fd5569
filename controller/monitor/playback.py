"""A recording for the page, a window at a time, so that its length costs no memory."""

import asyncio
import math
from pathlib import Path
from typing import Any

from aiohttp import web

from controller.monitor import view
from controller.recording.reader import Recording
from controller.recording.summary import summarise
from sim.files.outputs import head_of

MOST_WINDOWS = 10**9  # a tick's time is under 10¹⁰ s


class Playback:
    """The file may grow, or be recorded again. So each answer says which run it is about."""

    script = "playback.js"

    def __init__(self, path: Path) -> None:
        self._version = _Version(path)
        self._version.describe()  # an unusable file is refused before anything is served

    def attach(self, app: web.Application) -> None:
        app.router.add_get("/recording", self._describe)
        app.router.add_get("/window", self._window)
        app.router.add_get("/run", self._run)

    async def _describe(self, _: web.Request) -> web.Response:
        description = await asyncio.to_thread(lambda: self._latest().describe())
        return web.json_response(description, dumps=view.encode)

    async def _window(self, request: web.Request) -> web.Response:
        number = int(request.query.get("number", ""))
        if not 0 <= number < MOST_WINDOWS:
            raise ValueError("the recording has no such window")
        return web.json_response(await asyncio.to_thread(self._read, number), dumps=view.encode)

    async def _run(self, _: web.Request) -> web.Response:
        """The page asks each second, so a file that has only grown is not read through again."""
        if await asyncio.to_thread(head_of, self._version.recording.path) != self._version.head:
            await asyncio.to_thread(self._latest)
        return web.json_response({"run": self._version.run})

    def _read(self, number: int) -> dict[str, Any]:
        frames = self._latest().frames(number)
        return {"frames": frames, "run": self._latest().run}  # it may have changed as it was read

    def _latest(self) -> "_Version":
        path = self._version.recording.path
        if _stamp(path) != self._version.stamp:
            self._version = _Version(path)
        return self._version


class _Version:
    """The file as it was at one moment."""

    def __init__(self, path: Path) -> None:
        self.stamp = _stamp(path)
        self.head = head_of(path) if self.stamp else b""
        self.recording = Recording(path)
        self.run = self.recording.about.started
        self._first_time = next(self.recording.ticks()).time
        self._summary: dict[str, Any] | None = None

    def describe(self) -> dict[str, Any]:
        self._summary = self._summary or summarise(self.recording)  # which reads the whole file
        return {
            "run": self.run,
            "rig": view.geometry(self.recording.rig),
            "name": self.recording.path.name.encode(errors="replace").decode(),
            "summary": self._summary,
        }

    def frames(self, number: int) -> list[dict[str, Any]]:
        frames = []
        for tick in self.recording.ticks(skip=number * view.WINDOW):
            place = math.floor((tick.time - self._first_time) / view.WINDOW)
            if place > number:
                break
            if place == number:
                frames.append(view.frame(tick.values()))
        return frames


def _stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes whenever the file does. If there is no file, `Recording` will say so."""
    if not path.is_file():
        return None
    stat = path.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
