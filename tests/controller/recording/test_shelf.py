"""A service keeps a large policy once, and a fetched recording still stands alone."""

import shutil
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from mcap.reader import NonSeekingReader, make_reader

from controller.recording import library, recorder, shelf
from controller.recording.fetching import fetch
from controller.recording.reader import Recording
from controller.recording.recorder import Recorder
from controller.recording.replay import replay
from controller.recording.writer import Writer
from tests.controller.recording.taping import Tape, library_ticks, swapping


@pytest.fixture(scope="module")
def large(pair):
    """Two policies of 1 MB each."""
    return [replace(policy, curve={"steps": 120_000 * [0.5]}) for policy in pair]


@pytest.fixture(scope="module")
def run(large):
    return swapping(Tape(large[0].rig), *large)


def record(run, folder):
    """As the service does. Returns the new file."""
    before = set(folder.glob("*.mcap"))
    with closing(Recorder(folder, run.rig, "simulated")) as recorder:
        for tick in run.ticks:
            if tick.policy:
                recorder.add_policy(tick.policy, run.files[tick.policy])
            recorder.add_tick(tick)
    (new,) = set(folder.glob("*.mcap")) - before
    return new


def fetched(path, output):
    client = SimpleNamespace(
        request=lambda _, name, offset: library.piece(path.parent, name, offset),
        status=lambda: {"recorder": {"unfinished": []}},
    )
    return fetch(client, path.name, output)


@pytest.fixture
def kept(run, tmp_path):
    return record(run, tmp_path / "service")


def test_a_large_policy_is_kept_once_and_found_beside_its_recordings(run, large, kept):
    again = record(run, kept.parent)
    assert kept.stat().st_size < 100_000 > again.stat().st_size
    on_disk = sum(path.stat().st_size for path in kept.parent.rglob("*.*"))
    assert library.inventory(kept.parent)["kept_bytes"] == on_disk < 2_300_000
    assert Recording(again).policy(large[1].id).encoded == large[1].encoded


def test_a_fetched_copy_stands_alone_in_any_reader(large, kept, tmp_path):
    for _ in range(2):  # it may replace itself
        got = fetched(kept, copy := tmp_path / "run.mcap")
    assert (got["bytes"], got["policies_lacking"]) == (copy.stat().st_size, [])
    assert library_ticks(copy) == library_ticks(kept)
    for reader in (make_reader, NonSeekingReader):
        with copy.open("rb") as file:
            assert [a.data for a in reader(file).iter_attachments()] == [p.encoded for p in large]
    with copy.open("rb") as file:
        assert make_reader(file).get_summary().statistics.attachment_count == 2
    assert replay(recording := Recording(copy))["mismatches"] == 0 and not recording.notes
    shutil.copy(copy, kept)
    assert fetched(kept, tmp_path / "again.mcap")["bytes"] == got["bytes"]


def test_the_pieces_alone_make_it_whole_even_while_it_grows(run, large, tmp_path):
    """As for a program that has nothing but the request `recording`."""
    writer = Writer(path := tmp_path / "run.mcap", run.rig, {"plant": "simulated"}, 1.0, True)
    batches = [run.ticks[start : start + 100] for start in range(0, len(run.ticks), 100)]
    data, last = b"", False
    while not last:
        if batches:
            writer.write(batches.pop(0), run.files)
            if not batches:
                writer.close()
        piece = library.piece(tmp_path, path.name, len(data))
        data, last = data + piece["data"], piece["last"]
    assert [entry["bytes"] for entry in library.listing(tmp_path)] == [len(data)]
    (tmp_path / "away").mkdir()
    (copy := tmp_path / "away" / "run.mcap").write_bytes(data)
    assert library_ticks(copy) == library_ticks(path)
    assert [Recording(copy).policy(each.id).id for each in large] == [each.id for each in large]


@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
def test_a_recording_with_a_damaged_ending_is_fetched_whole(large, kept, tmp_path, filler):
    intact = kept.read_bytes()
    for at in range(len(intact) - 700, len(intact) - 16, 11):  # its indexes and its footer
        (damaged := kept.with_name(f"{at}.mcap")).write_bytes(
            intact[:at] + 16 * filler + intact[at + 16 :]
        )
        fetched(damaged, copy := tmp_path / "copy.mcap")
        assert Recording(copy).policy(large[1].id).id == large[1].id
        copy.unlink()


def test_a_policy_on_the_shelf_needs_no_more_room(run, large, kept, monkeypatch):
    monkeypatch.setattr(recorder, "room_in", lambda _: 500_000)
    assert Recording(record(run, kept.parent)).losses.ticks == 0
    with closing(Recorder(kept.parent, run.rig, "simulated")) as service:
        service.add_policy(large[0].id, large[0].encoded)
        assert service.obstacle(large[0].id) is None
        shelf.path_of(large[0].id, kept.parent).unlink()
        assert "nearly full" in service.obstacle(large[0].id)


def test_the_copy_of_one_that_was_cut_short_has_its_policy(large, kept, tmp_path):
    kept.write_bytes(kept.read_bytes()[:-8000])
    fetched(kept, copy := tmp_path / "run.mcap")
    assert Recording(copy).policy(large[0].id).encoded == large[0].encoded


def test_without_its_policy_a_recording_is_fetched_and_spoils_no_whole_copy(large, kept, tmp_path):
    fetched(kept, whole := tmp_path / "whole.mcap")
    shelf.path_of(large[0].id, kept.parent).unlink()
    got = fetched(kept, copy := tmp_path / "run.mcap")
    assert got["policies_lacking"] == [large[0].id]
    with pytest.raises(ValueError, match=f"lacks the policy {large[0].id}"):
        replay(Recording(copy))
    with pytest.raises(ValueError, match="exists and is different"):
        fetched(kept, whole)


def test_the_next_run_mends_a_damaged_policy(run, large, kept):
    shelf.path_of(large[0].id, kept.parent).write_bytes(bytes(len(large[0].encoded)))
    record(run, kept.parent)
    assert Recording(kept).policy(large[0].id).id == large[0].id


def test_where_there_can_be_no_shelf_the_recording_holds_the_policy(run, large, tmp_path):
    (tmp_path / shelf.FOLDER).write_text("a file of the user's")
    assert Recording(record(run, tmp_path)).policy(large[0].id).id == large[0].id
