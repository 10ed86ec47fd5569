import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from scipy.io import savemat

from sim.logs import read_logs

TIME, ANGLE = np.arange(50.0), np.linspace(-1, 1, 50)
BY_NUMBER = {"time": "1", "angle": "2"}
ROWS = np.rec.fromarrays([TIME, ANGLE], names="t,theta")
SIGNALS = np.array([(TIME, 1), (ANGLE, 1)], [("values", object), ("dimensions", object)])


@pytest.mark.parametrize(
    ("name", "contents", "options"),
    [
        ("log.mat", {"gain": 3.0, "title": "run", "t": TIME, "theta": ANGLE[:, None]}, {}),
        ("log.mat", {"run": {"time": TIME, "signals": {"values": ANGLE}}}, {"angle": "values"}),
        ("log.mat", {"scope": {"time": TIME, "signals": SIGNALS}}, {"angle": "3"}),
        ("log.mat", {"tout": TIME, "yout": np.c_[TIME, ANGLE]}, {"angle": "yout_2"}),
        ("log.mat", {"log": ROWS}, {}),
        ("log.mat", {"cells": SIGNALS["values"]}, {"time": "cells.1", "angle": "2"}),
        ("log.MAT", {"data": np.array([TIME, ANGLE])}, BY_NUMBER),
        ("log.npz", {"settings": {"pickled": 1}, "time": TIME, "angle": ANGLE}, {}),
        ("log.npz", {"data": np.c_[TIME, ANGLE]}, {"time": "data_1", "angle": "2"}),
    ],
)
def test_vectors_matrices_and_structures_give_columns(tmp_path, name, contents, options):
    path = tmp_path / name
    if name.endswith("npz"):
        np.savez(path, **contents)
    else:
        savemat(path, contents, appendmat=False, do_compression=True)
    (log,) = read_logs([path], options)
    assert (log.time.tolist(), log.theta.tolist()) == (TIME.tolist(), ANGLE.tolist())


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("sim.logs.table.MAX_BYTES", 50_000)
    savemat(tmp_path / "log.mat", {"run": {"t": np.zeros(10_000)}}, do_compression=True)
    np.savez_compressed(tmp_path / "log.npz", t=np.zeros(10_000))
    np.savez(tmp_path / "bytes.npz", t=np.zeros(5000, "i1"), theta=np.zeros(5000, "i1"))
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="too large when unpacked"):
            read_logs([path], {})


def with_no_type(path):
    """The tag before the numbers says that they are of type 8, which does not exist."""
    savemat(path, {"time": TIME})
    path.write_bytes(path.read_bytes().replace(b"time\x09", b"time\x08"))


def with_a_false_size(path):
    savemat(path, {"run": {"time": TIME}})
    true, false = (np.array([5, 8, rows, 1], "<i4").tobytes() for rows in (1, 10**8))
    path.write_bytes(path.read_bytes().replace(true, false, 1))


@pytest.mark.parametrize(
    ("write", "why"),
    [
        (lambda path: savemat(path, {"t": TIME, "theta": ANGLE[1:]}), "t has 50, theta has 49"),
        (lambda path: savemat(path, {"title": "run"}), "no vectors"),
        (lambda path: path.write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM"), "with -v7"),
        (lambda path: path.write_text("# Created by Octave"), "with -v7"),
        (with_a_false_size, "too large when unpacked"),
        (with_no_type, "cannot read the log"),
        (lambda path: path.write_bytes(b""), "cannot read the log"),
    ],
)
def test_a_file_that_is_no_log_is_refused_with_the_cause(tmp_path, write, why):
    write(tmp_path / "log.mat")
    with pytest.raises(ValueError, match=why):
        read_logs([tmp_path / "log.mat"], {})


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def array(kind, rows, *contents, name=b""):
    """As a MAT file holds one. Kind 1 is cells, 2 a structure, 4 text and 6 doubles."""
    flags, shape = struct.pack("<II", kind, 0), struct.pack("<ii", rows, 1)
    return element(
        14, element(6, flags) + element(5, shape) + element(1, name) + b"".join(contents)
    )


def fields(count):
    names = b"".join(b"f%06d\0" % number for number in range(count))
    return element(5, struct.pack("<i", 8)) + element(1, names)


def mat(*variables):
    return b"MATLAB 5.0".ljust(124) + b"\0\1IM" + b"".join(variables)


def packed(variable):
    return struct.pack("<II", 15, len(small := zlib.compress(variable))) + small


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds to a cap on memory")
def test_a_false_size_is_refused_however_deep_it_lies(tmp_path):
    huge = 2 * 10**9
    claims = (
        array(1, huge),
        array(2, huge, fields(1)),
        array(2, huge, fields(0)),
        array(2, 10**6, fields(2000)),
        array(4, huge, element(16, b"")),
        array(6, 1, struct.pack("<II", 9, 2 * huge)),
    )
    nested = [array(2, 1, fields(1), array(1, 1, claim), name=b"run") for claim in claims]
    many = array(1, 3 * 10**6, 3 * 10**6 * element(14, b""), name=b"empty")  # and this one is true
    for number, variable in enumerate([*nested, *map(packed, [*nested, many])]):
        (tmp_path / f"{number}.mat").write_bytes(mat(variable))
    (tmp_path / "v4.mat").write_bytes(
        struct.pack("<5i", 0, 44_000, 44_000, 0, 2) + b"a" + bytes(201)
    )
    script = """if True:
        import pathlib, resource
        from sim.logs.arrays import open_arrays
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
        for path in pathlib.Path(input()).iterdir():
            try:
                open_arrays(path)
            except ValueError as error:
                print(error)
    """
    told = subprocess.check_output([sys.executable, "-c", script], input=str(tmp_path), text=True)
    assert told.count("too large when unpacked") == 2 * len(claims) + 1, told
    assert "v4.mat: it asks for more memory than there is" in told


def test_an_object_in_a_workspace_is_passed_over(tmp_path):
    names = b"".join(element(1, name) for name in (b"port", b"MCOS", b"serialport"))
    thing = element(
        14, element(6, struct.pack("<II", 17, 0)) + names + array(6, 0, element(9, b""))
    )
    columns = (
        array(6, 50, element(9, values.tobytes()), name=name)
        for name, values in ((b"t", TIME), (b"theta", ANGLE))
    )
    (path := tmp_path / "log.mat").write_bytes(mat(thing, *columns))
    (log,) = read_logs([path], {})
    assert log.theta.tolist() == ANGLE.tolist()
