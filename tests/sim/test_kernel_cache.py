"""Whatever becomes of the cache, a kernel runs, and gives the right answer."""

import errno
import tomllib
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numba
import pytest
from packaging.requirements import Requirement

from sim.jit import kernel
from sim.kernel_cache import is_writable


def double(number):
    return 2 * number


def first(record):
    return record.a


def compilations(function=double, argument=21, expected=42):
    """Run it as a new process would."""
    fresh = kernel(function)
    assert fresh(argument) == expected
    return fresh.stats.cache_misses.total()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_each_version_of_a_kernel_is_compiled_once(folder):
    assert is_writable()
    counts = [compilations(double, number, 2 * number) for number in (21, 0.25, 21, 0.25)]
    assert counts == [1, 1, 0, 0]


def test_two_records_of_one_name_are_not_taken_for_each_other(folder):
    one = NamedTuple("Pair", [("a", int), ("b", int)])  # noqa: UP014
    other = NamedTuple("Pair", [("b", int), ("a", int)])  # noqa: UP014
    assert compilations(first, one(1, 2), 1) == compilations(first, other(1, 2), 2) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:500] + bytes(100) + data[600:],
    ],
    ids=["emptied", "cut short", "with zeros"],
)
def test_a_damaged_file_is_made_again(folder, damage):
    compilations()
    for file in filter(Path.is_file, folder.rglob("*")):
        file.write_bytes(damage(file.read_bytes()))
    assert [compilations(), compilations()] == [1, 0]


def test_a_kernel_runs_where_no_folder_can_be_made(folder):
    folder.write_text("a file, since a folder's mode means nothing to root")
    assert [compilations(), compilations()] == [1, 1]
    assert not is_writable()


def test_a_kernel_runs_on_a_full_disk(folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert compilations() == 1
    assert not any(map(Path.is_file, folder.rglob("*")))


@pytest.mark.parametrize("name", ["numba", "gymnasium"])
def test_no_untested_release_is_admitted_of_a_library_whose_insides_we_use(name):
    text = (Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8")
    project = tomllib.loads(text)["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["gymnasium"]
    admitted = next(each for each in map(Requirement, wanted) if each.name == name).specifier
    assert version(name) in admitted
    assert "<=" in {bound.operator for bound in admitted}  # not even its next patch
