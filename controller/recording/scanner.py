"""Walking through an MCAP file's records in little memory, however the file ends.

The library's readers give up on a file that was cut short, and unpack a chunk of any size.
"""

import io
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from zlib_ng import zlib_ng  # its checksum is several times faster than zlib's

from controller.recording.signature import MAGIC

MAX_RECORD = 64_000_000  # bytes, packed or unpacked: twice the largest policy
FOOTER_BYTES = 29 + len(MAGIC)

_HEAD = struct.Struct("<BQ")  # opcode and length
_CHUNK = struct.Struct("<16xQII")  # after two times: plain size, checksum, length of the next word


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
    while len(head := file.read(_HEAD.size)) == _HEAD.size:
        opcode, length = _HEAD.unpack(head)
        end = start + _HEAD.size + length
        if not opcode or length > MAX_RECORD or end > size:
            break
        if opcode != unused:
            yield Place(opcode, start, end)
        start = file.seek(end)
    file.seek(start)


def body(file: IO[bytes], place: Place, most: int = MAX_RECORD) -> bytes:
    start = file.seek(place.start + _HEAD.size)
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
