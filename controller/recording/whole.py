"""A recording as it is fetched: with each policy from the shelf in the place of its note.

No copy is made on the disk, which may be full. Each piece is put together as it is asked for.
"""

import io
import itertools
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from mcap import records as mcap
from mcap.opcode import Opcode

from controller.recording import scanner, schema, shelf
from controller.recording.container import index_of, packed
from controller.recording.scanner import Damaged, Place
from controller.recording.writer import attachment

_SUMMARY: dict[int, type] = {  # the records at a file's end that place or count the others
    Opcode.METADATA_INDEX: mcap.MetadataIndex,
    Opcode.ATTACHMENT_INDEX: mcap.AttachmentIndex,
    Opcode.STATISTICS: mcap.Statistics,
    Opcode.CHUNK_INDEX: mcap.ChunkIndex,
    Opcode.FOOTER: mcap.Footer,
}
_ORDER = {opcode: rank for rank, opcode in enumerate(_SUMMARY, 1)}


class _Patch(NamedTuple):
    """The file's bytes from `start` to `end` give way to `size` others."""

    start: int
    end: int
    size: int
    data: Callable[[], bytes]


class Whole:
    """It holds for as long as the file and the shelf stay as they are."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._patches: list[_Patch] = []
        self._indexes: dict[int, mcap.AttachmentIndex] = {}  # by the offset of the note
        self.lacking: list[str] = []  # the ids of policies that the shelf has lost
        with path.open("rb") as file:
            end, summary = file.seek(0, io.SEEK_END), None
            try:
                start = scanner.summary_start(file)
                places, summary = _listed_metadata(file, start), start
            except Damaged:
                places = [each for each in scanner.salvaged(file) if each.opcode == Opcode.METADATA]
            for note, policy_id in _notes(file, places):
                self._attach(note, policy_id)
        if summary and self._indexes:
            note_index = len(packed(mcap.MetadataIndex(0, 0, schema.SHELVED)))
            size = end - summary + sum(len(packed(i)) - note_index for i in self._indexes.values())
            self._patches.append(_Patch(summary, end, size, cache(partial(self._summary, summary))))
        self.size = self._moved(end)

    def read(self, offset: int, count: int) -> bytes:
        pieces, start, stop = [], 0, offset + count
        with self._path.open("rb") as file:
            end = file.seek(0, io.SEEK_END)
            for patch in [*self._patches, _Patch(end, end, 0, bytes)]:
                here, there = self._moved(start), self._moved(patch.start)
                if (first := max(offset, here)) < (last := min(stop, there)):
                    file.seek(start + first - here)
                    pieces.append(file.read(last - first))
                if (first := max(offset, there)) < (last := min(stop, there + patch.size)):
                    pieces.append(patch.data()[first - there : last - there])
                start = patch.end
        return b"".join(pieces)

    def _attach(self, note: Place, policy_id: str) -> None:
        if not (path := shelf.path_of(policy_id, self._path.parent)).is_file():
            self.lacking.append(policy_id)
            return
        found, empty = path.stat(), attachment(policy_id, b"")
        size = len(packed(empty)) + found.st_size
        index: Any = index_of(empty, self._moved(note.start), size)
        self._indexes[note.start] = replace(index, data_size=found.st_size)
        data = partial(_attachment_of, path, found.st_mtime_ns)
        self._patches.append(_Patch(note.start, note.end, size, data))

    def _moved(self, offset: int) -> int:
        """Where that byte of the file comes to lie."""
        return offset + sum(p.size - (p.end - p.start) for p in self._patches if p.end <= offset)

    def _summary(self, start: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(start)
            old = file.read()
        records, end, reader = [], 0, io.BytesIO(old)
        for place in scanner.places(reader, 0):
            record, end = old[place.start : place.end], place.end
            with suppress(Damaged, KeyError, struct.error):  # any other stays as it is
                parsed = scanner.parse(_SUMMARY[place.opcode], record[scanner.HEAD_BYTES :])
                record = packed(self._corrected(parsed))
            records.append(record)
        records.sort(key=lambda record: _ORDER.get(record[0], 0))  # MCAP wants each kind together
        return b"".join(records) + old[end:]

    def _corrected(self, record: Any) -> mcap.McapRecord:
        match record:
            case mcap.MetadataIndex() | mcap.AttachmentIndex():
                moved = replace(record, offset=self._moved(record.offset))
                return self._indexes.get(record.offset, moved)
            case mcap.Statistics():
                return replace(
                    record,
                    attachment_count=record.attachment_count + len(self._indexes),
                    metadata_count=record.metadata_count - len(self._indexes),
                )
            case mcap.ChunkIndex():
                indexes = record.message_index_offsets
                return replace(
                    record,
                    chunk_start_offset=self._moved(record.chunk_start_offset),
                    message_index_offsets={key: self._moved(at) for key, at in indexes.items()},
                )
        return mcap.Footer(self._moved(record.summary_start), 0, 0)


def _listed_metadata(file: IO[bytes], summary: int) -> list[Place]:
    """The summary spares reading a long file. It lists the metadata before its statistics."""
    found: set[Place] = set()
    for place in scanner.places(file, summary):
        if place.opcode == Opcode.METADATA_INDEX:
            offset = scanner.parse(mcap.MetadataIndex, scanner.body(file, place)).offset
            found.update(itertools.islice(scanner.places(file, offset), 1))
        elif place.opcode == Opcode.STATISTICS:
            counted = scanner.parse(mcap.Statistics, scanner.body(file, place)).metadata_count
            if len(found) == counted and {each.opcode for each in found} == {Opcode.METADATA}:
                return sorted(found)
    raise Damaged


def _notes(file: IO[bytes], metadata: list[Place]) -> Iterator[tuple[Place, str]]:
    """Where each note of a shelved policy lies, and that policy's id."""
    for place in metadata:
        with suppress(Damaged):
            record = scanner.parse(mcap.Metadata, scanner.body(file, place))
            policy_id = record.metadata.get("id", "")
            if record.name == schema.SHELVED and shelf.POLICY_ID.fullmatch(policy_id):
                yield place, policy_id


@lru_cache(maxsize=2)
def _attachment_of(path: Path, _changed: int) -> bytes:
    return packed(attachment(path.stem, path.read_bytes()))
