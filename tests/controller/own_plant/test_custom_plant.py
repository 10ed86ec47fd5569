"""A user's plant under the real loop, with no service, and on a clock that does not wait."""

import math
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import sim
from controller.errors import Fault
from controller.loop.clock import InstantClock
from controller.loop.loop import Loop, Run
from controller.loop.modes import Mode, Trigger
from controller.loop.pilots.pilot import Phase
from controller.loop.pilots.policy import Deployed
from controller.plants.custom.plant import CustomPlant
from controller.recording.reader import Recording
from controller.recording.replay import replay
from controller.recording.writer import save
from harness.operating import Operator
from harness.running import eventually
from harness.scripted_plant import Script

MUJOCO = f"{Path(__file__).parents[3] / 'examples' / 'mujoco_plant.py'}:MujocoCart"
PENDULE = sim.load_rig("pendule-pi")
NEVER = 100.0  # s: a limit on stalls that no busy computer reaches


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


@pytest.fixture
def loop_on():
    with ExitStack() as stack:

        def build(spec, rig=PENDULE, stall=NEVER, clock=None):
            clock = clock or InstantClock()
            plant = stack.enter_context(closing(CustomPlant(spec, rig, clock, stall)))
            return Loop(plant, rig, clock)

        yield build


def drive(loop, commands=(0.1,) * 1000, ticks=3):
    loop.begin(Run(), Phase(Trigger.DRIVE, (u for u in commands)))
    return [loop.tick() for _ in range(ticks)]


def fault_of(loop):
    return eventually(lambda: loop.tick().fault)


@pytest.mark.parametrize(
    ("name", "changes"),
    [("pendule-pi", {"motor.dead_zone": 0.2, "loop.delay": 2}), ("nema17", {})],
)
def test_mujoco_is_swung_up_and_the_run_replays_exactly(name, changes, trained, loop_on, tmp_path):
    policy, rig = trained("lqr", name, "swing-up"), sim.load_rig(name).changed(changes)
    operator = Operator(loop_on(MUJOCO, rig))
    operator.deploy(Deployed(policy.id, "swing", policy.task, policy.rule))
    operator.start(seconds=15)
    ticks = [operator.tick() for _ in range(950)]
    running = [tick for tick in ticks if tick.mode is Mode.RUNNING]
    assert ticks[0].mode is Mode.HOMING and abs(ticks[0].sample.theta) > 3.1
    assert max(abs(tick.sample.theta) for tick in running[600:]) < math.radians(3)
    assert ticks[-1].outcome == "the time was up"
    save(tmp_path / "run.mcap", rig, ticks, {policy.id: policy.encoded})
    replayed = replay(Recording(tmp_path / "run.mcap"))
    assert (replayed["mismatches"], replayed["commands_checked"]) == (0, 750)


@pytest.mark.parametrize("delay", [0, 2])
def test_commands_wait_for_the_delay_but_off_does_not(delay, script, loop_on):
    loop = loop_on(script.spec, PENDULE.changed({"loop.delay": delay}))
    ticks = drive(loop, commands := [0.01, 0.02, 0.03, 0.04, 0.05], ticks=5)
    loop.stop("stopped")
    loop.tick()
    written = script.numbers("written")[-6:]
    assert written == [*([0] * delay + commands)[:5], 0]
    assert [tick.applied(delay) for tick in ticks] == written[:5]


def test_missed_ticks_get_their_calls_too(script, loop_on):
    loop = loop_on(script.spec, clock=(clock := InstantClock()))
    first = drive(loop)[-1]
    before = len(script.numbers("written"))
    clock.time += 4.5 * PENDULE.loop.period
    tick = loop.tick()
    assert tick.missed == 3 and tick.time - first.time == pytest.approx(4 * PENDULE.loop.period)
    assert script.numbers("written")[before:] == [0.1] * 4


def test_a_plant_that_cannot_keep_the_period_is_a_fault(script, loop_on):
    class Dragging(InstantClock):
        def now(self):
            self.time += 0.015  # so each call seems to take this long
            return self.time

    loop = loop_on(script.spec, clock=Dragging())
    drive(loop)
    assert "too slow: read() and write() take 30 ms" in fault_of(loop)
    assert script.is_off()


def test_each_failure_is_named_and_stops_the_motor_and_reset_keeps_the_object(script, loop_on):
    loop = loop_on(script.spec)
    for cue, cause in {
        "read 1 / 0": "Scripted.read() raised ZeroDivisionError: division by zero",
        "read sys.exit(3)": "Scripted.read() raised SystemExit: 3",
        "read input()": "Scripted.read() raised EOFError",
        "write assert not u, 'no bus'": "Scripted.write(0.1) raised AssertionError: no bus",
        "read self.reading = 0.0, float('nan')": "gave (0.0, nan), not two finite numbers",
        "read self.reading = None": "gave None, not two",
        "read self.reading = 0, 0, 3, 0": "gave (0, 0, 3, 0), not two",
        "read self.reading = '0', '3'": "gave ('0', '3'), not two",
        "read self.reading = 12.5, 3": "x = 12.5, but the track ends at ±0.423 m",
        "read self.reading = 0, self.state[2] + 1.5": "angle leapt by 1.5 rad in 20 ms",
    }.items():
        drive(loop)
        assert not script.is_off()
        script.cue(cue)
        assert cause in fault_of(loop)
        assert script.is_off()
        script.cue("")
        assert loop.tick().mode is Mode.FAULT
        loop.reset("a test")
    assert len(script.numbers("init")) == 1


def test_the_mujoco_example_refuses_an_arm_which_it_would_drive_in_the_wrong_units(loop_on):
    with pytest.raises((ValueError, RuntimeError), match="the rig is rotary"):
        loop_on(MUJOCO, sim.load_rig("edukit"))


def test_an_arm_is_read_in_radians_and_the_user_s_own_words_are_kept(script, loop_on):
    script.cue("read self.reading = 2.0, 3.1")
    loop = loop_on(script.spec, sim.load_rig("edukit").changed({"arm.travel": 6.0}))
    assert loop.tick().sample.x == pytest.approx(2.0)
    assert loop.senses.x == pytest.approx(2.0 * loop.senses.rig.arm.length)
    script.cue("read self.reading = 3.5, 3.1")
    tick = loop.tick()
    assert tick.fault.endswith("x = 3.5, but the travel ends at ±3 rad")
    assert "turn it back" in tick.remedy and "metres" not in tick.remedy
    script.cue("")
    loop.reset("a test")
    script.cue("read assert False, 'no force in the cart'")
    assert "no force in the cart" in fault_of(loop)


def test_whole_turns_are_dropped_but_degrees_are_refused(script, loop_on):
    script.cue("read self.reading = 0, 180")
    loop = loop_on(script.spec)
    assert "radians" in loop.tick().remedy
    with pytest.raises(Fault, match="theta = 180"):
        loop.reset("a test")
    script.cue("")
    loop.reset("a test")
    drive(loop)
    script.cue(f"read self.reading = self.state[0], {3.1 - 20 * math.tau}")
    assert (tick := loop.tick()).sample.theta == pytest.approx(3.1) and not tick.fault


@pytest.mark.parametrize(
    ("cue", "cause"),
    [
        ("read while True: pass", "Scripted.read() stalled"),
        ("write u and time.sleep(1000)", "Scripted.write() stalled"),
    ],
)
def test_a_call_that_never_returns_stops_the_motor_and_reset_builds_anew(
    cue, cause, script, loop_on
):
    loop = loop_on(script.spec, stall=0.5)
    drive(loop)
    script.cue(cue)
    assert cause in fault_of(loop)
    eventually(script.is_off)
    script.cue("init raise OSError('unplugged')")
    with pytest.raises(Fault, match=r"Scripted\(rig\) raised OSError: unplugged"):
        reset_patiently(loop)
    assert script.calls()[-3:-1] == ["written 0.0", "close"]
    script.cue("")
    reset_patiently(loop)
    assert drive(loop)[-1].mode is Mode.RUNNING and not script.is_off()


def reset_patiently(loop):
    while loop.fault:
        try:
            loop.reset("a test")
        except Fault as fault:
            if "still starting" not in fault.cause:
                raise


def test_a_stalled_write_that_ends_at_last_is_undone(script, loop_on):
    loop = loop_on(script.spec, stall=0.5)
    drive(loop)
    script.cue("write while u and cue.read_text(): time.sleep(0.01)")
    fault_of(loop)
    eventually(script.is_off)
    script.cue("")
    eventually(lambda: script.numbers("written")[-3:] == [0, 0.1, 0])


def test_a_plant_that_takes_no_zero_is_closed(script, loop_on):
    loop = loop_on(script.spec, stall=0.5)
    drive(loop)
    script.cue("write raise OSError('no bus')")
    assert "no bus" in fault_of(loop)
    eventually(lambda: script.calls()[-1] == "close")


def test_a_stalled_write_that_ends_while_the_plant_closes_does_not_cut_that_short(script, loop_on):
    loop = loop_on(script.spec)
    script.cue(
        "write def close(): cue.write_text(''); time.sleep(0.5); type(self).close(self)\n"
        "self.close = close\n"
        "while cue.read_text(): time.sleep(0.01)"
    )
    loop.plant.close()
    assert script.is_closed()


def test_a_plant_that_neither_stops_nor_closes_is_told_of(script, loop_on, capfd):
    loop = loop_on(script.spec)
    script.cue("write self.close = lambda: time.sleep(1000); time.sleep(1000)")
    loop.plant.close()
    assert "did not close within 3 s; if the motor is running, cut" in capfd.readouterr().err


def test_a_crash_is_a_fault_that_reset_recovers_from(script, loop_on):
    loop = loop_on(script.spec)
    script.cue("read os.kill(os.getpid(), 9)")
    assert "crashed" in fault_of(loop)
    script.cue("")
    reset_patiently(loop)
    assert loop.tick().mode is Mode.IDLE


def test_stop_interrupts_a_constructor_that_a_reset_has_left_running(script, loop_on, monkeypatch):
    monkeypatch.setattr("controller.plants.custom.plant.REOPENING", 0.01)
    orders = Operator(loop := loop_on(script.spec))
    script.cue("read os.kill(os.getpid(), 9)")
    fault_of(loop)
    script.cue("init try: self.write(0.3), time.sleep(1000)\nfinally: self.write(0.0)")
    with pytest.raises(Fault, match="still starting"):
        orders.reset()
    eventually(lambda: not script.is_off())
    orders.stop()
    assert script.is_off()
    assert loop.tick().mode is Mode.FAULT
    script.cue("")
    reset_patiently(loop)
    assert loop.tick().mode is Mode.IDLE


def test_a_stepper_is_told_zero_only_at_rest(script, loop_on):
    loop = loop_on(script.spec, sim.load_rig("nema17").changed({"loop.delay": 0}))
    for end in (lambda: [loop.stop("stopped"), *(loop.tick() for _ in range(5))], loop.plant.close):
        before = len(script.numbers("written"))
        drive(loop, [1.0, 1.0, 0.5, 0.0], ticks=4)
        end()
        written = script.numbers("written")[before:]
        assert written[:8] == pytest.approx([1, 1, 0.5, 0, -1, -1, -0.5, 0], abs=1e-9)
        assert all(written[:7]) and not any(written[7:])
    assert script.is_closed()


def test_a_stepper_that_refuses_its_ramp_is_told_zero(script, loop_on):
    loop = loop_on(script.spec, sim.load_rig("nema17"))
    drive(loop, [1.0] * 100, ticks=10)
    script.cue("write assert not u, 'out of range'")
    assert "out of range" in fault_of(loop)
    assert script.is_off()


def homing(operator):
    """The ticks of a homing, to the first after it."""
    operator.home()
    ticks = [operator.tick()]
    while ticks[-1].mode.busy:
        ticks.append(operator.tick())
    return ticks


def test_the_directions_are_tried_at_first_and_after_a_reset_only(script, loop_on):
    def is_shaken():
        ticks = homing(operator)
        assert ticks[-1].outcome == "homed"
        return any(tick.note == "trying the motor's direction" for tick in ticks)

    operator = Operator(loop := loop_on(script.spec))
    assert [is_shaken(), is_shaken()] == [True, False]
    script.cue("read 1 / 0")
    fault_of(loop)
    script.cue("")
    operator.reset()
    assert is_shaken()


@pytest.mark.parametrize(
    ("tried", "x", "seconds", "cause"),
    [
        (False, 0.2, 5, "count stands still"),
        (True, 0.2, 1, "count is not what its motor and its pole say"),
        (True, 0.42, 1, "count is not what its motor and its pole say"),
    ],
)
def test_a_cart_that_does_not_follow_its_motor_is_not_driven_for_long(
    tried, x, seconds, cause, script, loop_on
):
    operator = Operator(loop_on(script.spec))
    if tried:
        assert homing(operator)[-1].outcome == "homed"
    script.cue(f"read self.reading = {x}, 3.14")
    for _ in range(50):
        operator.tick()
    ticks = homing(operator)
    assert cause in ticks[-1].outcome
    assert any(tick.u for tick in ticks) and script.is_off()
    assert ticks[-1].time - ticks[0].time < seconds


def test_centring_is_given_up_if_the_watch_cannot_tell_that_the_cart_stands(script, loop_on):
    operator = Operator(loop := loop_on(script.spec))
    assert homing(operator)[-1].outcome == "homed"
    script.cue("read self.reading = 0.2, 3.14")
    loop.watch.update = lambda *_, **__: None
    ticks = homing(operator)
    assert "got no nearer" in ticks[-1].outcome and script.is_off()
    assert ticks[-1].time - ticks[0].time == pytest.approx(3, abs=0.1)
