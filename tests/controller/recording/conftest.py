from dataclasses import replace

import pytest

from tests.controller.recording.taping import Flight, swapping


@pytest.fixture(scope="session")
def pair(trained):
    """Two policies that balance, and give different commands."""
    first = trained()
    return first, replace(first, weights=1.1 * first.weights)


@pytest.fixture(scope="session")
def flight(pair):
    return swapping(Flight(pair[0].rig), *pair)


@pytest.fixture
def recorded(flight, tmp_path):
    return flight.save(tmp_path / "run.mcap")
