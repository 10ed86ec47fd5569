"""The real commands, in real time. Every duration is judged on the emulator's clock."""

import signal
import time

import pytest

from harness.bringing_up import Emulator
from harness.driving import wired
from harness.running import Service, cartpole, cartpole_json, eventually


class TimedEmulator(Emulator):
    def time_to_stop(self, processes, signal_number):
        for process in processes:
            process.send_signal(signal_number)
        struck = time.time()
        eventually(lambda: self.lines()[-1]["wall_time"] > struck + 1)
        lines = self.lines()
        before = [line for line in lines if line["wall_time"] <= struck][-1]
        driven = max(n for n, line in enumerate(lines) if line["duty"])
        return lines[driven + 1]["time"] - before["time"] - min(struck - before["wall_time"], 0.02)


def test_a_pole_balances_and_survives_a_frozen_host_a_replug_and_a_kill(short_folder, trained):
    with (
        TimedEmulator(short_folder, wired(cart__travel=0.5)) as emulator,
        Service(short_folder, "--rig", emulator.rig, "--port", emulator.link) as service,
    ):
        both = (service.loop_process, service.process)
        assert "in use" in cartpole("ports", "--watch", "--port", emulator.link, code=1).stderr
        service.client.home()
        assert service.run(trained())["link"]["bad_reports"] == 0
        eventually(lambda: emulator.lines()[-1]["duty"])
        try:
            assert emulator.time_to_stop(both, signal.SIGSTOP) <= 0.085
        finally:
            for process in both:
                process.send_signal(signal.SIGCONT)
        service.wait_for("fault")

        emulator.process.kill()  # which leaves its link behind
        emulator.process.communicate()
        emulator.plug()
        service.client.reset()
        service.client.home()
        service.run(trained())
        eventually(lambda: emulator.lines()[-1]["duty"])
        assert emulator.time_to_stop(both, signal.SIGKILL) <= 0.085
        seen = cartpole_json("ports", "--watch", "--port", emulator.link, "--seconds", 0)
        assert seen["emergency_stop"] == "closed"
    assert not emulator.link.is_symlink()


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--fault", "hnag@3"], "did you mean hang"), (["--rig", "gym"], "no [encoders]")],
)
def test_emulate_refuses_bad_input(tmp_path, options, words):
    assert words in cartpole("emulate", "--link", tmp_path / "board", *options, code=2).stderr


def test_flash_and_ports_with_no_board(tmp_path):
    assert "there is no port" in cartpole("flash", "--port", tmp_path / "absent", code=1).stderr
    assert cartpole_json("flash", "--build-only")["image"].endswith("firmware.bin")
    assert isinstance(cartpole_json("ports")["ports"], list)
