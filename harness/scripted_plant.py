"""A user's plant for tests, simulated. It logs its calls, and misbehaves on cue.

`Script` copies this file to a folder. A file `cue` beside it names a method, and then gives a
line of Python for that method to run first. The line may set `self.reading`.
"""

import math
import os
import shutil
import sys
import time
from pathlib import Path

import sim
from sim.files.storage import write_whole

FOLDER = Path(__file__).parent
CUE = FOLDER / "cue"


class Scripted:
    def __init__(self, rig):
        self.rig, self.state = rig, (0.0, 0.0, math.pi, 0.0)
        self._called("init", os.getpid())

    def read(self):
        self.reading = self.state[0], self.state[2]
        self._called("read")
        return self.reading

    def write(self, u):
        self._called("write", u)
        self._log("written", u)
        self.state = sim.step(self.rig, self.state, u)

    def close(self):
        self._called("close")

    def _called(self, method, value=""):
        self._log(method, value)
        cued, _, line = CUE.read_text().partition(" ")
        if cued == method:
            exec(line, {"self": self, "u": value, "sys": sys, "os": os, "time": time, "cue": CUE})

    def _log(self, what, value):
        with (FOLDER / "calls").open("a") as log:
            print(what, value, file=log)


class Script:
    """The test's side of a `Scripted` plant in a folder."""

    def __init__(self, folder):
        self._folder = folder
        self.spec = f"{shutil.copy(__file__, folder)}:Scripted"
        (folder / "calls").touch()
        self.cue("")

    def cue(self, text):
        write_whole(self._folder / "cue", text.encode())

    def calls(self):
        return [line.strip() for line in (self._folder / "calls").read_text().split("\n")[:-1]]

    def numbers(self, what):
        return [float(call.split()[1]) for call in self.calls() if call.split()[0] == what]

    def is_off(self):
        return self.numbers("written")[-1] == 0

    def is_closed(self):
        return self.calls()[-2:] == ["written 0.0", "close"] and self.calls().count("close") == 1
