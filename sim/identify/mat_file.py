"""The variables in a MATLAB file, which may be damaged or may claim any size."""

import math
import struct
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from joblib.externals import loky
from scipy.io import loadmat, whosmat
from scipy.io.matlab import matfile_version

from sim.identify.table import check_unpacked

_HEADER, _COMPRESSED = 128, 15


def load_mat(path: Path) -> object:
    with path.open("rb") as file:
        if file.read(1) == b"#":
            raise ValueError("it is in Octave's text format; save it again with -v7")
    version, _ = matfile_version(str(path))
    if version == 2:
        raise ValueError("it is in MATLAB's format 7.3; save it again with -v7")
    if version == 1:
        check_unpacked(sum(_sizes(path)))
    try:
        for _, shape, kind in _reader().submit(whosmat, path.absolute()).result():
            if kind in ("struct", "cell"):  # room is made for each element before any is read
                check_unpacked(8 * math.prod(shape))
        return _reader().submit(loadmat, path.absolute(), simplify_cells=True).result()
    except loky.BrokenProcessPool:
        _reader.cache_clear()
        raise ValueError("it is damaged; copy or save it again") from None


@cache
def _reader() -> Any:
    """Another process, since some damaged files make scipy's reader crash the interpreter."""
    return loky.ProcessPoolExecutor(1, timeout=5, env={"PYTHONFAULTHANDLER": ""})


def _sizes(path: Path) -> Iterator[int]:
    """The bytes that each variable takes when unpacked, from the tag at its head."""
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(_HEADER).endswith(b"IM") else ">II")
        while head := file.read(tag.size):
            kind, size = tag.unpack(head)
            following = file.tell() + size
            if kind == _COMPRESSED:
                _, size = tag.unpack(zlib.decompressobj().decompress(file.read(4096), tag.size))
            yield size
            file.seek(following)
