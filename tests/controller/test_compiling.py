"""A command says why it is slow when it must compile, and only then."""

import numba
import pytest

from controller.cli.output import announce_compiling, progress
from tests.sim.test_kernel_cache import compilations


@pytest.fixture
def said(tmp_path, monkeypatch, capsys):
    """Runs two small kernels as a new command would, and gives what that says."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def run():
        announce_compiling.cache_clear()
        with progress("Evaluating"):
            compilations(argument=21, expected=42)
            compilations(argument=0.5, expected=1.0)
        return capsys.readouterr().err

    compilations(argument=True, expected=2)  # which spends any notice of an earlier test's
    capsys.readouterr()
    return run


def test_it_says_so_once_and_not_when_the_kernels_are_kept(said):
    assert said() == "Compiling for this computer: once only, under a minute.\n"
    assert said() == ""


def test_it_says_what_to_do_where_no_kernel_can_be_kept(said, tmp_path, monkeypatch):
    (file := tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(file))
    assert "each time, until NUMBA_CACHE_DIR" in said()
