"""Events are records, in a new recording and in an old one."""

from pathlib import Path

import pytest

from controller.errors import Fault
from controller.loop import orders
from controller.loop.events import Event, Kind
from controller.recording.reader import Recording
from controller.recording.replay import replay
from controller.recording.summary import summarise
from tests.controller.recording.taping import Tape, library_ticks, rewritten

HERE = Path(__file__).parent
MISLEADING = "x pushed the pole (+9) {by}"


def eventful(first, second):
    """Runs in which every kind of event happens."""
    tape = Tape(first.rig)
    tape.set_model(first.rig)
    tape.give(first, "first")
    tape.give(second, MISLEADING)
    tape.rollback(first.id, by="ada")
    tape.start(by="ada", seconds=0.1)
    tape.until("running")
    tape.obey(orders.Push(strength=0.25), "ada")
    tape.move(-0.05, by="ada")
    tape.until("idle")
    tape.start_agent("balance", seconds=0.1)
    tape.until("waiting")
    tape.act(0.0, tape.ticks[-1].tick)
    tape.until("idle")
    tape.start(by="ada")
    tape.until("running")
    tape.obey(orders.Push(strength=9), "ada")
    tape.until("idle")
    tape.start(tether="cord", policy_id=first.id)
    tape.obey(orders.Untether(op="lose", tether="cord"))
    tape.home()
    tape.stop(by="bob")
    tape.loop.fail(Fault("the belt came off", "put it back"))
    tape.reset()
    tape.loop.push(-0.1)
    tape.loop.tell(Event(Kind.PUSHED, value=-0.1))
    tape.run(1)
    return tape


@pytest.fixture(scope="module")
def busy(pair):
    return eventful(*pair)


def events_in(ticks):
    return [event for tick in ticks for event in tick.happened]


def test_the_loop_tells_who_did_what(busy):
    events = events_in(busy.ticks)
    assert {event.kind for event in events} == set(Kind) - {Kind.SINE}  # which format 1 lacks
    assert Event(Kind.PUSHED, "ada", 0.25) in events
    assert Event(Kind.MOVED, "ada", -0.05) in events
    assert Event(Kind.STOPPED, "bob") in events


def test_a_tick_on_the_wire_has_the_records_and_their_text(busy):
    values = next(tick for tick in busy.ticks if tick.tap).values()
    assert values["events"] == ["ada pushed the pole (+0.25)", "ada set the target to -0.050 m"]
    pushed = {"kind": "pushed", "by": "ada", "value": 0.25, "detail": None}
    assert values["happened"][0] == pushed | {"text": values["events"][0]}


def test_the_sentences_of_format_1_become_the_same_records(busy, tmp_path):
    def as_first_released(values):
        return {key: value for key, value in values.items() if key not in ("happened", "tap")}

    new = busy.save(tmp_path / "new.mcap")
    old = rewritten(new, tmp_path / "old.mcap", as_first_released, about={"format": "1"})
    assert list(Recording(new).ticks()) == list(Recording(old).ticks()) == busy.ticks


@pytest.mark.parametrize("name", ["format-1.mcap", "format-1-board.mcap", "format-2.mcap"])
def test_a_stored_recording_opens_with_all_its_events(name):
    recording, stored = Recording(HERE / name), library_ticks(HERE / name)
    assert [tick.events for tick in recording.ticks()] == [tick["events"] for tick in stored]
    assert {"deployed", "took-over", "stopped"} <= {
        e["kind"] for e in summarise(recording)["events"]
    }


def test_format_2_still_replays():
    result = replay(Recording(HERE / "format-2.mcap"))
    assert result["commands_checked"] and not result["mismatches"]


def test_a_summary_counts_the_events_that_it_leaves_out(recorded, tape, monkeypatch):
    monkeypatch.setattr("controller.recording.summary.EVENTS", 2)
    assert summarise(Recording(recorded))["events_left_out"] == len(events_in(tape.ticks)) - 2
