"""A user's plant, simulated, with one thing wrong. A file `flaw` beside it says what.

As it closes, it writes its hardest blow against an end in a file `impact`.
"""

from pathlib import Path

from sim.world import World

FOLDER = Path(__file__).parent
STICKS_AFTER = 3.5  # s from the motor's first command, for "x sticks"


class Miswired:
    def __init__(self, rig):
        self.world, self.flaw = World(rig), (FOLDER / "flaw").read_text()
        self.x = self.driven = 0.0

    def read(self):
        if self.flaw != "x stuck" and (self.flaw != "x sticks" or self.driven < STICKS_AFTER):
            self.x = self.world.state.x * self._sign("x reversed")
        return self.x, self.world.state.theta * self._sign("angle reversed")

    def write(self, u):
        period = self.world.rig.loop.period
        self.driven += period if u or self.driven else 0.0
        self.world.advance(u * self._sign("motor reversed"), period)

    def close(self):
        (FOLDER / "impact").write_text(str(self.world.impact))

    def _sign(self, flaw):
        return -1 if self.flaw == flaw else 1
