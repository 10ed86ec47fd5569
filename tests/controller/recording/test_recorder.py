import shutil
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from controller.errors import Fault
from controller.loop.loop import LOCAL
from controller.recording import library, recorder
from controller.recording.reader import Recording
from controller.recording.recorder import Recorder
from controller.recording.summary import summarise
from controller.recording.writer import Writer
from tests.controller.recording.taping import Tape


class Watched(Tape):
    """Its ticks go to a recorder, as in the service."""

    def __init__(self, policy, folder):
        super().__init__(policy.rig)
        self.recorder = Recorder(folder, policy.rig, "simulated")
        self.give(policy)

    def give(self, policy, name="a policy"):
        self.recorder.add_policy(policy.id, policy.encoded)
        super().give(policy, name)

    def tick(self):
        self.recorder.add_tick(tick := super().tick())
        return tick

    def recordings(self):
        self.recorder.close()
        paths = self.recorder.folder.glob("*.mcap")
        return sorted(map(Recording, paths), key=lambda each: next(each.ticks()).tick)


@pytest.fixture
def rig(trained, tmp_path):
    watched = Watched(trained(), tmp_path / "recordings")
    with closing(watched.recorder):
        yield watched


def test_idle_time_is_not_recorded(rig):
    rig.run(1000)
    assert rig.recordings() == []


def test_a_run_is_recorded_with_two_seconds_each_side(rig):
    rig.run(500)
    rig.start(seconds=3)
    rig.run(1000)
    (recording,) = rig.recordings()
    busy = [tick.tick for tick in rig.ticks if tick.mode != "idle"]
    numbers = [tick.tick for tick in recording.ticks()]
    assert numbers == list(range(busy[0] - 100, numbers[-1] + 1))
    assert numbers[-1] - busy[-1] in (99, 100)
    assert rig.recorder.status()["written"] == len(numbers)
    (entry,) = library.listing(rig.recorder.folder)
    assert entry["seconds"] == pytest.approx(0.02 * (len(numbers) - 1))
    assert (entry["owner"], entry["policy_name"]) == ("the service's computer", "a policy")
    assert entry["began"] == "the service's computer began a run"


def test_each_run_has_a_file_of_its_own_with_its_policies(rig, pair):
    for order in (lambda: rig.give(pair[1]), rig.rollback, lambda: None):
        rig.start()
        rig.run(20)
        rig.stop()
        rig.run(1)
        order()
    recordings = rig.recordings()
    assert [len(list(recording.ticks())) for recording in recordings] == [21, 21, 21]
    for recording, policy in zip(recordings, (*pair, pair[0]), strict=True):
        assert recording.policy(next(recording.ticks()).policy).encoded == policy.encoded


def test_a_lasting_fault_is_recorded_only_as_it_begins(rig):
    rig.run(300)
    rig.loop.fail(Fault("the belt came off", "put it back"))
    rig.run(1000)
    (recording,) = rig.recordings()
    summary = summarise(recording)
    assert summary["ending"] == "fault: the belt came off"
    assert summary["seconds"] == pytest.approx(4, abs=0.05)


def test_a_stuck_disk_holds_up_no_tick_and_the_gap_is_counted(rig, monkeypatch):
    write, stuck, freed = Writer.write, threading.Event(), threading.Event()

    def slow(*arguments):
        stuck.set()
        assert freed.wait(60)
        write(*arguments)

    monkeypatch.setattr(Writer, "write", slow)
    monkeypatch.setattr(recorder, "BACKLOG", 200)
    rig.start()
    rig.run(10)
    assert stuck.wait(60)
    rig.run(490)
    assert "300 ticks lost (the disk is too slow)" in rig.recorder.status()["summary"]
    freed.set()
    rig.recorder.flush()
    rig.run(50)
    summary = summarise(*rig.recordings())
    assert (summary["ticks"], summary["lost"]) == (250, 300)
    assert summary["notes"] == ["300 ticks were not recorded: the disk is too slow"]


def test_recording_stops_short_of_a_full_disk_and_deletes_nothing(rig, monkeypatch):
    (older := rig.recorder.folder / "older.txt").write_text("keep me")
    disk = SimpleNamespace(total=10**11, free=10**10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    rig.start()
    for free, failing in ((10**10, False), (10**8, True), (10**10, False), (10**8, True)):
        disk.free = free
        rig.run(40)
        rig.recorder.flush()
        told = rig.recorder.status()["summary"]
        assert told.startswith("not recording: the disk is nearly full") == failing
        assert bool(rig.recorder.obstacle()) == failing
    summary = summarise(*rig.recordings())
    assert (summary["ticks"], summary["lost"], rig.recorder.status()["lost"]) == (80, 80, 80)
    assert older.read_text() == "keep me"


def test_a_run_that_ends_in_the_tick_in_which_it_began_is_still_its_owners_last(rig):
    files = []
    for ticks in (10, 0):
        rig.start()
        rig.ticks += [rig.tick() for _ in range(ticks)]
        rig.stop()
        rig.run(1)
        rig.recorder.flush()
        files.append(rig.recorder.last_run(LOCAL)["file"])
    assert all(files) and files[0] != files[1]
    assert [recording.about.owner for recording in rig.recordings()] == [LOCAL, LOCAL]


@pytest.mark.parametrize("trouble", ["full", "gone"])
def test_the_next_service_knows_that_the_last_run_was_not_recorded(
    trained, tmp_path, monkeypatch, trouble
):
    def serve(ticks):
        """Gives what a new service says of the last runs."""
        rig = Watched(trained(), folder)
        told = [rig.recorder.last_run(owner) for owner in (LOCAL, recorder.ANYONE, "ann")]
        if ticks:
            rig.start()
            rig.run(ticks)
        rig.recorder.close()
        return [bool(run and run["problem"] and not run["file"]) for run in told]

    folder = tmp_path / "recordings"
    monkeypatch.setattr("platformdirs.user_state_path", lambda _: tmp_path / "state")
    with monkeypatch.context() as patch:
        patch.setattr(recorder, "room_in", lambda _: -1)
        if trouble == "gone":
            patch.setattr(recorder, "_prepared", lambda folder: folder)
            folder.touch()
        assert serve(10) == [False, False, False]
    if trouble == "gone":
        folder.unlink()
    assert serve(0) == serve(10) == [True, True, False]
    assert serve(0) == [False, False, False]


def test_a_folder_that_was_removed_is_made_again(rig):
    rig.recorder.folder.rmdir()
    rig.start()
    rig.run(10)
    assert len(rig.recordings()) == 1


def test_a_folder_that_is_a_file_is_refused_at_once(trained, tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(ValueError, match="it is a file; choose another --record"):
        Recorder(file, trained().rig, "simulated")
