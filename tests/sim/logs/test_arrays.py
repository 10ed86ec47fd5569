import struct
import sys
import zlib

import h5py
import numpy as np
import openpyxl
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


def in_format_73(path, fill):
    """As MATLAB lays it out: HDF5 behind a header, with each array turned and its class named."""

    def put(group, name, values, kind="double", **attributes):
        node = (
            group.create_group(name) if values is None else group.create_dataset(name, data=values)
        )
        node.attrs.update({"MATLAB_class": np.bytes_(kind), **attributes})
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        put(file, "title", np.uint16([list(b"a run")]).T, "char")
        put(file, "nothing", np.uint64([0, 0]), MATLAB_empty=1)
        put(
            file,
            "ts",
            np.uint32([[0xDD000000, 2, 1, 1, 1, 1]]),
            "timeseries",
            MATLAB_object_decode=3,
        )
        fill(file, put)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def vectors(file, put):
    put(file, "t", TIME[None])
    put(put(file, "run", None, "struct"), "theta", ANGLE[:, None])


def a_structure_for_each_row(file, put):
    log, hidden = put(file, "log", None, "struct"), file.create_group("#refs#")
    for name, values in (("t", TIME), ("theta", ANGLE)):
        cells = [put(hidden, f"{name}{n}", [[value]]).ref for n, value in enumerate(values)]
        log.create_dataset(name, data=np.array([cells], h5py.ref_dtype))


@pytest.mark.parametrize(
    ("fill", "options"),
    [
        (vectors, {}),
        (a_structure_for_each_row, {}),
        (lambda file, put: put(file, "data", [TIME, ANGLE]), BY_NUMBER),
    ],
)
def test_format_73_gives_the_same_columns(tmp_path, fill, options):
    in_format_73(tmp_path / "log.mat", fill)
    (log,) = read_logs([tmp_path / "log.mat"], options)
    assert (log.time.tolist(), log.theta.tolist()) == (TIME.tolist(), ANGLE.tolist())


def with_no_type(path):
    """The tag before the numbers says that they are of type 8, which does not exist."""
    savemat(path, {"time": TIME})
    path.write_bytes(path.read_bytes().replace(b"time\x09", b"time\x08"))


@pytest.mark.parametrize(
    ("write", "why"),
    [
        (lambda path: savemat(path, {"t": TIME, "theta": ANGLE[1:]}), "t has 50, theta has 49"),
        (lambda path: savemat(path, {"title": "run"}), "no vectors"),
        (lambda path: in_format_73(path, lambda *_: None), "ts is a timeseries.*ts.Time"),
        (lambda path: path.write_bytes(mat(thing(b"ts", b"timeseries"))), "ts is a timeseries"),
        (lambda path: path.write_bytes(mat(thing(b"T", b"table"), column(b"t"))), "T is a table"),
        (lambda path: path.write_text("# Created by Octave"), "with -v7"),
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


def thing(name, kind):
    """An object, which is of class 17."""
    names = b"".join(element(1, text) for text in (name, b"MCOS", kind))
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + array(6, 0, element(9, b"")))


def column(name, values=TIME):
    return array(6, len(values), element(9, values.tobytes()), name=name)


def packed(variable):
    return struct.pack("<II", 15, len(small := zlib.compress(variable))) + small


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds to a cap on memory")
def test_a_false_size_is_refused_however_deep_it_lies(tmp_path):
    huge = 2 * 10**9
    claims = (
        array(1, huge),
        array(2, huge, fields(1)),
        array(2, 10**6, fields(2000)),
        array(4, huge, element(16, b"")),
        array(6, 1, struct.pack("<II", 9, 2 * huge)),
    )
    nested = [array(2, 1, fields(1), array(1, 1, claim), name=b"run") for claim in claims]
    for number, variable in enumerate([*nested, *map(packed, nested)]):
        (tmp_path / f"{number}.mat").write_bytes(mat(variable))
    in_format_73(tmp_path / "73.mat", lambda file, _: file.create_dataset("t", (1, huge), "f8"))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "corners.xlsx")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=r"too large when unpacked|could not read bytes|limit"):
            read_logs([path], {})


def test_an_object_in_a_workspace_is_passed_over(tmp_path):
    variables = thing(b"port", b"serialport"), column(b"t"), column(b"theta", ANGLE)
    (path := tmp_path / "log.mat").write_bytes(mat(*variables))
    (log,) = read_logs([path], {})
    assert log.theta.tolist() == ANGLE.tolist()
