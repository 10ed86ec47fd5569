"""A tick as plain data."""

from pathlib import Path

import msgpack
import msgspec

import sim
from controller.loop.tick import Tick
from controller.plants.simulated import instant_loop
from harness.operating import Operator
from tests.controller.recording.taping import library_ticks

RELEASED = Path(__file__).parent / "recording" / "format-1-board.mcap"


def test_a_tick_is_the_same_after_crossing_a_socket():
    operator = Operator(instant_loop(sim.load_rig("gym")))
    idle = operator.tick()
    operator.start_agent("swing-up", name="first try")
    for tick in (idle, operator.tick()):
        values = msgpack.unpackb(msgpack.packb(tick.values()))
        assert ("agent_state" in values) == (tick is not idle)
        assert msgspec.convert(values, Tick) == tick


def test_a_tick_has_every_key_that_a_stored_recording_has():
    values = instant_loop(sim.load_rig("gym")).tick().values()
    stored = library_ticks(RELEASED)[-1]
    assert stored.keys() <= values.keys()
    assert stored["sample"].keys() <= values["sample"].keys()
