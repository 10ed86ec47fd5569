"""A user's file imports what lies beside it, as it would under `python FILE`."""

import builtins
import shutil
import sys
from pathlib import Path

import pytest

import controller
import sim
from controller.user_code import load


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(builtins, "__import__", builtins.__import__)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def with_files(files, main="mine.py"):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return load(f"{tmp_path / main}:f")()

    return with_files


@pytest.mark.parametrize(
    "files",
    [
        {"mine.py": "from controller import K\ndef f(): return K", "controller.py": "K = 7"},
        {"mine.py": "def f():\n import controller\n return controller.K", "controller.py": "K = 7"},
        {
            "mine.py": "from aid import f",
            "aid.py": "import sim\nf = lambda: sim.K",
            "sim.py": "K = 7",
        },
        {"mine.py": "import statistics\nf = lambda: statistics.mean", "statistics.py": "mean = 7"},
        {
            "mine.py": "import policies.pid\ndef f(): return policies.pid.K",
            "policies/__init__.py": "",
            "policies/pid.py": "from policies.gains import K",
            "policies/gains.py": "K = 7",
        },
    ],
)
def test_a_module_beside_it_comes_before_an_installed_one(run, files):
    assert run(files) == 7
    assert (sys.modules["controller"], sys.modules["sim"]) == (controller, sim)


def test_ours_is_still_found_from_the_same_folder(run):
    mine = "from controller import Client, K\nfrom controller.errors import Refused\n"
    own = "from controller import Unreachable as K"
    found = run({"mine.py": mine + "def f(): return Client, K, Refused", "controller.py": own})
    assert found == (controller.Client, controller.Unreachable, controller.Refused)


def test_each_student_has_their_own_and_each_load_is_afresh(run):
    mine = "from controller import calls\ndef f(): return calls.pop()"
    files = {"a/mine.py": mine, "a/controller.py": "calls = [1]"}
    files |= {"b/mine.py": mine, "b/controller.py": "calls = [2]"}
    assert [run(files, f"{student}/mine.py") for student in "aba"] == [1, 2, 1]


def test_a_checkout_beside_it_does_not_give_a_second_copy_of_ours(run, tmp_path):
    shutil.copytree(Path(sim.__file__).parent, tmp_path / "sim")
    assert run({"mine.py": "import sim\ndef f(): return sim.Rig"}) is sim.Rig


def test_another_load_makes_no_import_deeper(run):
    files = {"mine.py": "from controller import K\ndef f(): return K", "controller.py": "K = 7"}
    first, second = ((run(files), builtins.__import__) for _ in range(2))
    assert first == second
