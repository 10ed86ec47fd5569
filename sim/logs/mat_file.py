"""The variables in a MATLAB file, which may be damaged or may claim any size."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import IO, Any

from joblib.externals import loky
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from sim.logs.table import check_unpacked

ARRAY_BYTES = 250  # of memory for each cell, and each field of a structure, besides its numbers
MAX_DIMENSIONS = 32  # as in scipy
DAMAGED = "it is damaged; copy or save it again"

# From "MAT-File Format", by MathWorks: the file's header, two types of element, classes of array.
_HEADER = 128
_ARRAY, _COMPRESSED = 14, 15
_CELL, _STRUCTURE, _OBJECT, _TEXT = 1, 2, 3, 4


def load_mat(path: Path) -> object:
    with path.open("rb") as file:
        header = file.read(_HEADER)
        if header.startswith(b"#"):
            raise ValueError("it is in Octave's text format; save it again with -v7")
        version, _ = matfile_version(str(path))
        if version == 2:
            raise ValueError("it is in MATLAB's format 7.3; save it again with -v7")
        if version == 1:
            total = 0
            for claim in _Elements(file, "<" if header.endswith(b"IM") else ">").claims():
                check_unpacked(total := total + claim)
    try:
        return _reader().submit(loadmat, path.absolute(), simplify_cells=True).result()
    except MemoryError:  # a false size in format 4, which has no elements to read first
        raise ValueError("it asks for more memory than there is; copy or save it again") from None
    except loky.BrokenProcessPool:
        _reader.cache_clear()
        raise ValueError(DAMAGED) from None


@cache
def _reader() -> Any:
    """Another process, since some damaged files make scipy's reader crash the interpreter."""
    return loky.ProcessPoolExecutor(1, timeout=5, env={"PYTHONFAULTHANDLER": ""})


class _Elements:
    """A file is a row of elements, each with its type and size in a tag before it.

    scipy makes room for an array as soon as it has read its shape, so the shapes are read first.
    """

    def __init__(self, file: IO[bytes], order: str) -> None:
        self._file, self._order = file, order

    def claims(self) -> Iterator[int]:
        """The bytes of memory that each element asks for, however deeply it is nested."""
        while self._file.read(1):
            self._file.seek(-1, io.SEEK_CUR)
            kind, size, padding = self._tag()
            if kind == _COMPRESSED:
                yield from _Elements(self._unpacked(size), self._order).claims()
            elif kind != _ARRAY:
                yield size
                self._file.seek(size + padding, io.SEEK_CUR)
            elif size:  # its contents are the elements that follow
                yield self._array()

    def _array(self) -> int:
        _, _, flags, _ = self._numbers(self._file.read(16), 4)
        if (kind := flags & 0xFF) not in (_CELL, _STRUCTURE, _OBJECT, _TEXT):
            return 0  # numbers take only the room of their own element
        count = math.prod(max(side, 1) for side in self._integers())
        self._skip()  # its name
        if kind == _TEXT:
            return 4 * count
        if kind == _OBJECT:
            self._skip()  # the name of its class
        return ARRAY_BYTES * count * (1 if kind == _CELL else self._fields())

    def _fields(self) -> int:
        """How many a structure has. Their names come in one element, all of one width."""
        width = max((1, *self._integers()))
        return max(self._skip() // width, 1)

    def _unpacked(self, size: int) -> IO[bytes]:
        check_unpacked(size)
        packed, unpacker = self._file.read(size), zlib.decompressobj()
        tag = unpacker.decompress(packed, 8)
        check_unpacked(claimed := self._numbers(tag, 2)[1])
        content = unpacker.decompress(unpacker.unconsumed_tail, claimed + 1)
        if len(content) > claimed:
            raise ValueError(DAMAGED)
        return io.BytesIO(tag + content)

    def _integers(self) -> tuple[int, ...]:
        _, size, padding = self._tag()
        if size > 4 * MAX_DIMENSIONS:
            raise ValueError(DAMAGED)
        return self._numbers(self._file.read(size + padding)[:size], size // 4)

    def _skip(self) -> int:
        """Pass over an element, and give its size."""
        _, size, padding = self._tag()
        check_unpacked(size)
        self._file.seek(size + padding, io.SEEK_CUR)
        return size

    def _tag(self) -> tuple[int, int, int]:
        """An element's type, its size, and the padding that ends it on a multiple of 8 bytes."""
        (kind,) = self._numbers(self._file.read(4), 1)
        if size := kind >> 16:  # up to 4 bytes of content are kept in the tag's second half
            return kind & 0xFFFF, size, -size % 4
        (size,) = self._numbers(self._file.read(4), 1)
        return kind, size, -size % 8

    def _numbers(self, data: bytes, count: int) -> tuple[int, ...]:
        if len(data) != 4 * count:
            raise ValueError(DAMAGED)
        return struct.unpack(f"{self._order}{count}I", data)
