import os
import tempfile
from functools import cache
from pathlib import Path

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

import policies
import sim
from harness.running import WINDOWS, Service

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if WINDOWS and (mark := item.get_closest_marker("posix")):
        pytest.skip(f"Windows has no {mark.args[0]}")


@pytest.fixture(autouse=True, scope="session")
def own_folders(tmp_path_factory):
    """Keep keys and recordings out of the user's folders. Compiled kernels stay shared."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(platformdirs.user_cache_path()))
        if WINDOWS:  # one folder holds them all
            patch.setenv("NUMBA_CACHE_DIR", platformdirs.user_cache_dir("cartpole"))
            patch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(tmp_path_factory.mktemp("local")))
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        for name in [name for name in os.environ if name.startswith("CARTPOLE_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def trained():
    """`trained("lspi", "gym")` is that policy with default settings, trained only once."""

    @cache
    def train(algorithm="lqr", rig="pendule-pi", task="balance", seed=0):
        return policies.train(algorithm, sim.load_rig(rig), task=task, seed=seed)

    return train


@pytest.fixture
def short_folder():
    """For sockets, whose paths are limited to about a hundred bytes."""
    with tempfile.TemporaryDirectory(prefix="cartpole-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.fixture
def service(short_folder):
    """A real `cartpole serve` on the simulated pendule-pi."""
    with Service(short_folder) as running:
        yield running
