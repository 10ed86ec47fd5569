"""A recording for the page, a window at a time, so that its length costs no memory."""

import asyncio
import math
from pathlib import Path
from typing import Any

from aiohttp import web

from controller.monitor import view
from controller.recording.reader import Recording
from controller.recording.summary import summarise


class Playback:
    script = "playback.js"

    def __init__(self, path: Path) -> None:
        self._recording = Recording(path)
        self._summary = summarise(self._recording)

    def attach(self, app: web.Application) -> None:
        app.add_routes([web.get("/recording", self._describe), web.get("/window", self._window)])

    async def _describe(self, _: web.Request) -> web.Response:
        rig, name = view.geometry(self._recording.rig), self._recording.path.name
        printable = name.encode(errors="replace").decode()
        values = {"rig": rig, "name": printable, "summary": self._summary}
        return web.json_response(values, dumps=view.encode)

    async def _window(self, request: web.Request) -> web.Response:
        number = int(request.query.get("number", ""))
        if not 0 <= number <= self._summary["seconds"] / view.WINDOW + 1:
            raise ValueError("the recording has no such window")
        return web.json_response(await asyncio.to_thread(self._frames, number), dumps=view.encode)

    def _frames(self, number: int) -> list[dict[str, Any]]:
        frames = []
        for tick in self._recording.ticks(skip=number * view.WINDOW):
            place = math.floor((tick.time - self._summary["first_time"]) / view.WINDOW)
            if place > number:
                break
            if place == number:
                frames.append(view.frame(tick.values()))
        return frames
