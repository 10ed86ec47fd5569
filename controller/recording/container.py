"""An MCAP file that is whole after every write (https://mcap.dev/spec).

The library's writer ends a file only once, and keeps each chunk's index in memory until then.
Here each write replaces the file's ending with more data and a new ending, so a killed process
leaves a file that any reader opens. The chunks' indexes wait on disk for the last ending.
"""

import contextlib
import itertools
import os
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import zstandard
from mcap import records as mcap
from mcap.data_stream import RecordBuilder

from controller.recording.signature import MAGIC

Entry = mcap.Schema | mcap.Channel | mcap.Metadata | mcap.Attachment


def packed(*records: mcap.McapRecord) -> bytes:
    builder = RecordBuilder()
    for record in records:
        record.write(builder)
    return bytes(builder.end())


def index_of(entry: Entry, offset: int, length: int) -> mcap.McapRecord:
    """What stands for the entry in the file's summary."""
    if isinstance(entry, mcap.Metadata):
        return mcap.MetadataIndex(offset, length, entry.name)
    if isinstance(entry, mcap.Attachment):
        times, about = (entry.log_time, entry.create_time), (entry.name, entry.media_type)
        return mcap.AttachmentIndex(offset, length, *times, len(entry.data), *about)
    return entry


@dataclass
class _Contents:
    """What the file holds before its ending."""

    size: int = 0
    listed: list[mcap.McapRecord] = field(default_factory=list)  # for the summary
    counts: dict[int, int] = field(default_factory=dict)  # of messages, by channel
    chunks: int = 0
    times: tuple[int, int] | None = None  # ns, of the first and the last message


class Container:
    """Creates the file, which must not exist. A write that fails leaves it as it was."""

    def __init__(self, path: Path, entries: Sequence[Entry]) -> None:
        self._contents = _Contents()
        self._compressor = zstandard.ZstdCompressor()
        with contextlib.ExitStack() as undo:
            self._file = path.open("xb", buffering=0)
            undo.callback(path.unlink)
            undo.enter_context(self._file)
            self._index = undo.enter_context(tempfile.TemporaryFile(dir=path.parent))
            self._write(0, [head := MAGIC + packed(mcap.Header("", "cartpole"))])
            self._contents.size = len(head)
            self.append(entries, [])
            undo.pop_all()

    def append(self, entries: Sequence[Entry], messages: Sequence[mcap.Message]) -> None:
        """Add the entries, then the messages as one chunk. Their times must not run backward."""
        old = self._contents
        new = replace(old, listed=list(old.listed), counts=dict(old.counts))
        data = [self._entry(entry, new) for entry in entries]
        index = b""
        if messages:
            chunk, index = self._chunk(messages, new)
            data.append(chunk)
        self._replace_ending([b"".join([*data, *self._ending(new)])])
        self._contents = new
        try:
            if not self._index.closed:
                self._index.write(index)
        except OSError:  # an index that lacked a chunk would hide it from readers
            self._discard_index()

    def close(self) -> None:
        """Add the chunks' indexes, without which viewers read the file from end to end."""
        with contextlib.suppress(OSError), self._file:
            if not self._index.closed:
                self._index.seek(0)
                index = iter(partial(self._index.read, 1 << 20), b"")
                self._replace_ending(self._ending(self._contents, index))
            os.fsync(self._file.fileno())
        self._discard_index()

    def _discard_index(self) -> None:
        with contextlib.suppress(OSError):
            self._index.close()

    def _replace_ending(self, pieces: Iterable[bytes]) -> None:
        try:
            self._write(self._contents.size, pieces)
        except OSError:
            self._write(self._contents.size, self._ending(self._contents))
            self._file.truncate()
            raise

    def _write(self, offset: int, pieces: Iterable[bytes]) -> None:
        self._file.seek(offset)
        for piece in pieces:
            left = memoryview(piece)
            while left:
                left = left[self._file.write(left) :]

    @staticmethod
    def _entry(entry: Entry, contents: _Contents) -> bytes:
        data = packed(entry)
        contents.listed.append(index_of(entry, contents.size, len(data)))
        contents.size += len(data)
        return data

    def _chunk(self, messages: Sequence[mcap.Message], contents: _Contents) -> tuple[bytes, bytes]:
        """The chunk with its messages' indexes, and its own index for the summary."""
        builder, places = RecordBuilder(), defaultdict(list)
        for message in messages:
            places[message.channel_id].append((message.log_time, builder.count))
            message.write(builder)
        plain, first, last = builder.end(), messages[0].log_time, messages[-1].log_time
        small = self._compressor.compress(plain)
        data = packed(mcap.Chunk("zstd", small, last, first, zlib.crc32(plain), len(plain)))
        length, offsets = len(data), {}
        for channel, found in places.items():
            offsets[channel] = contents.size + len(data)
            data += packed(mcap.MessageIndex(channel, found))
            contents.counts[channel] = contents.counts.get(channel, 0) + len(found)
        index = mcap.ChunkIndex(
            chunk_length=length,
            chunk_start_offset=contents.size,
            compression="zstd",
            compressed_size=len(small),
            message_end_time=last,
            message_index_length=len(data) - length,
            message_index_offsets=offsets,
            message_start_time=first,
            uncompressed_size=len(plain),
        )
        contents.size += len(data)
        contents.chunks += 1
        contents.times = (contents.times[0] if contents.times else first, last)
        return data, packed(index)

    @staticmethod
    def _ending(contents: _Contents, index: Iterable[bytes] = ()) -> Iterable[bytes]:
        schemas, channels, metadata, attachments = groups = [
            [record for record in contents.listed if isinstance(record, kind)]
            for kind in (mcap.Schema, mcap.Channel, mcap.MetadataIndex, mcap.AttachmentIndex)
        ]
        first, last = contents.times or (0, 0)
        statistics = mcap.Statistics(
            attachment_count=len(attachments),
            channel_count=len(channels),
            channel_message_counts=contents.counts,
            chunk_count=contents.chunks,
            message_count=sum(contents.counts.values()),
            message_end_time=last,
            message_start_time=first,
            metadata_count=len(metadata),
            schema_count=len(schemas),
        )
        data_end = packed(mcap.DataEnd(0))  # a checksum of 0 means none; each chunk has its own
        summary = packed(*itertools.chain(*groups), statistics)
        footer = packed(mcap.Footer(contents.size + len(data_end), 0, 0))
        return itertools.chain([data_end + summary], index, [footer + MAGIC])
