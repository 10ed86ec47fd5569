"""What a fault says once its cause has gone."""

from firmware_bridge.emulator.bench import Mishap
from harness.driving import bench_of, cart_on, wired


def test_a_fault_says_whether_the_emergency_stop_is_still_open(tmp_path):
    with bench_of(wired(), tmp_path) as bench, cart_on(bench, wired()) as cart:
        for change, now in [(bench.inject, "still open"), (bench.mend, "closed again")] * 2:
            change(Mishap.EMERGENCY_STOP)
            tick = cart.ticks(10)[-1]
            assert (tick.mode, tick.fault) == ("fault", "the emergency stop opened")
            assert now in tick.remedy and "`cartpole reset`" in tick.remedy
