"""Walking through an MCAP file's records in little memory, however it ends or is damaged.

The library's readers give up on a file that was cut short, and unpack a chunk of any size.
"""

import io
import re
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Footer
from zlib_ng import zlib_ng  # its checksum is several times faster than zlib's

from controller.recording.signature import MAGIC

MAX_RECORD = 64_000_000  # bytes, packed or unpacked: twice the largest policy
FOOTER_BYTES = 29 + len(MAGIC)
HEAD_BYTES = 9  # of a record, before its body
GAP = 0  # in place of an opcode, for bytes in which no record can be told

_HEAD = struct.Struct("<BQ")  # opcode and length
_CHUNK = struct.Struct("<16xQII")  # after two times: plain size, checksum, length of the next word
_FIXED = {Opcode.DATA_END: 4, Opcode.FOOTER: 20}  # lengths; a false one would end the reading
_LANDMARK = re.compile(  # the records that can be told by their first bytes, wherever they lie
    rb"""\x06 .{4}\0{4} .{28} \x04\0{3}zstd       # a chunk
       | \x09 .{4}\0{4} .{16} .\0{3}\w{1,64}\.policy  # an attachment
       | \x0c .{4}\0{4} .\0{3}cartpole           # metadata
       | \x0f \x04\0{11}                       # the end of the data, before the summary
    """,
    re.DOTALL | re.VERBOSE,
)
_BLOCK, _OVERLAP = 8192, 128  # bytes searched at a time, and more than any landmark has


class Damaged(ValueError):
    """A record is not what its header says."""


class Place(NamedTuple):
    opcode: int
    start: int  # of the record's header
    end: int


def places(file: IO[bytes], start: int = len(MAGIC)) -> Iterator[Place]:
    """The whole records from `start` on. The file is left at each body, then after the last."""
    size, unused = file.seek(0, io.SEEK_END), Opcode.MESSAGE_INDEX  # one follows every chunk
    start = file.seek(min(start, size))
    while len(head := file.read(HEAD_BYTES)) == HEAD_BYTES:
        opcode, length = _HEAD.unpack(head)
        end = start + HEAD_BYTES + length
        if not opcode or length > MAX_RECORD or end > size or _FIXED.get(opcode, length) != length:
            break
        if opcode != unused:
            yield Place(opcode, start, end)
        start = file.seek(end)
    file.seek(start)


def salvaged(file: IO[bytes], start: int = len(MAGIC)) -> Iterator[Place]:
    """Like `places`, but where the records break off, it goes on at the next that it can tell.

    Only its length leads from a record to the next, and the last length may itself have been
    wrong. So the search begins inside the last record, and not after it.
    """
    broken = None  # where the records broke off, until one has been found again
    while True:
        for place in places(file, start):
            if broken is not None:
                yield Place(GAP, min(broken, place.start - 1), place.start)
                file.seek(place.start + HEAD_BYTES)
            yield place
            start, broken = place.start, None
        broken = file.tell() if broken is None else broken
        if (found := _landmark(file, start + 1)) is None:
            file.seek(broken)
            return
        start = found


def _landmark(file: IO[bytes], start: int) -> int | None:
    while True:
        file.seek(start)
        if not (block := file.read(_BLOCK + _OVERLAP)):
            return None
        if (found := _LANDMARK.search(block)) and found.start() < _BLOCK:
            return start + found.start()
        start += _BLOCK


def summary_start(file: IO[bytes]) -> int:
    """Where the summary begins, as the file's last record says."""
    size = file.seek(0, io.SEEK_END)
    for place in places(file, max(size - FOOTER_BYTES, 0)):
        if place.opcode == Opcode.FOOTER:
            start: int = parse(Footer, body(file, place)).summary_start
            if 0 < start < size:
                return start
    raise Damaged


def body(file: IO[bytes], place: Place, most: int = MAX_RECORD) -> bytes:
    start = file.seek(place.start + HEAD_BYTES)
    return file.read(min(place.end - start, most))


def parse(kind: Any, data: bytes) -> Any:
    """The body as one of mcap's record classes."""
    try:
        return kind.read(ReadDataStream(io.BytesIO(data)))
    except (McapError, struct.error, UnicodeDecodeError, OverflowError):
        raise Damaged from None


def unpack(chunk: bytes, zstd: zstandard.ZstdDecompressor) -> bytes:
    """The records in a chunk's body."""
    try:
        size, checksum, compression = _CHUNK.unpack_from(chunk)
        plain = chunk[_CHUNK.size + compression + 8 :]  # past that word, and the records' length
        if compression:
            plain = zstd.stream_reader(plain).read(min(size, MAX_RECORD))
    except (struct.error, zstandard.ZstdError):
        raise Damaged from None
    if len(plain) != size or checksum not in (0, zlib_ng.crc32(plain)):
        raise Damaged
    return plain
