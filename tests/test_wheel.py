"""The built wheel, from a read-only folder outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site := folder / "site")
    for path in (site, *site.rglob("*")):
        path.chmod(0o555)
    yield site
    for path in (site, *site.rglob("*")):
        path.chmod(0o755)


def test_the_wheel_carries_the_rigs_the_c_and_the_page(installed):
    c_folders = "firmware_bridge/firmware", "policies/exchange/c_header/c"
    for folder in ("sim/rigs", *c_folders, "controller/monitor/page"):
        assert sorted(os.listdir(installed / folder)) == sorted(os.listdir(ROOT / folder))  # noqa: PTH208


@pytest.mark.trial
def test_the_demo_runs_from_it_and_writes_nothing_there(installed, tmp_path):
    before = sorted(installed.rglob("*"))
    environment = {**os.environ, "PYTHONPATH": str(installed), "PYTHONDONTWRITEBYTECODE": "1"}
    where = [sys.executable, "-c", "import sim; print(sim.__file__)"]
    assert str(installed) in subprocess.check_output(
        where, cwd=tmp_path, env=environment, text=True
    )
    demo = [sys.executable, "-m", "controller", "demo", "--seconds", "2", "--json"]
    done = subprocess.run(demo, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "http://127.0.0.1:" in done.stderr
    run = json.loads(done.stdout)
    assert (run["seconds"], run["pushes"]) == (2, 1)
    assert run["rise_s"] > 0.5 and run["rms_angle_deg"] < 5
    assert sorted(installed.rglob("*")) == before  # root could write there, so look
