from dataclasses import replace

import pytest

from tests.controller.recording.taping import Tape, swapping


@pytest.fixture(scope="session")
def pair(trained):
    """Two policies that balance, and give different commands."""
    first = trained()
    return first, replace(first, weights=1.1 * first.weights)


@pytest.fixture(scope="session")
def tape(pair):
    return swapping(Tape(pair[0].rig), *pair)


@pytest.fixture
def recorded(tape, tmp_path):
    return tape.save(tmp_path / "run.mcap")
