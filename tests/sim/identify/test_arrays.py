import numpy as np
import pytest
from scipy.io import savemat

from sim.identify.columns import read_logs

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
    monkeypatch.setattr("sim.identify.table.MAX_BYTES", 50_000)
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
