"""Made-up logs in the shapes that people really bring, against the values they were made with."""

from pathlib import Path

import pytest

from sim import load_rig
from sim.identify import fit
from sim.logs import read_logs

FOLDER = Path(__file__).parents[4] / "shared" / "cases" / "logs"

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"the logs are not in {FOLDER}")


@pytest.mark.parametrize(
    ("files", "options", "length", "top_speed"),
    [
        ("no_header.txt", {"time": "1:ms", "angle": "2"}, 0.4, None),
        ("nanoseconds.csv", {"time": "stamp_ns"}, 0.4, None),
        ("clock_time.csv", {}, 0.4, None),
        ("radian.csv", {}, 0.4, None),
        ("angle_named_position.csv", {"angle": "Position:4096"}, 0.4, None),
        ("swing.mat", {}, 0.4, None),
        ("zero_off_70.csv", {}, 0.4, None),
        ("position_in_counts.csv", {"position": "ticks:20000"}, 0.4, 0.8),
        ("one_step_1.csv", {}, 0.4, 0.8),
        ("sticky_pivot_1.csv", {}, 0.17, 0.8),
        ("sticky_pivot_*.csv", {}, 0.17, 0.8),
        ("swing_then_balance.csv", {}, 0.32, 0.76),
        ("bent_sensor.csv", {}, 0.32, 0.76),
    ],
)
def test_the_log_gives_its_rig(files, options, length, top_speed):
    found = fit(read_logs(sorted(FOLDER.glob(files)), options), load_rig("pendule-pi"))
    assert not found.left_out
    assert found.rig.pole.length == pytest.approx(length, rel=0.02)
    if top_speed:
        assert found.rig.motor.max_force / found.rig.cart.drag == pytest.approx(top_speed, rel=0.1)
