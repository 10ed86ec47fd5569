"""`start --explore`, `train lspi --from` and `deploy`, through the real firmware."""

import numpy as np
import pytest

import policies
from controller.loop.modes import Mode
from controller.recording.writer import save
from harness.driving import bench_of, cart_on, deployed, wired
from harness.running import cartpole

TRUE = wired()
WRONG = wired(motor__max_force=10.9, pole__com=0.321, pole__inertia=0.00578)


def rms_under(policy, cart):
    """Of the true position and angle, once the policy has settled in."""
    cart.orders.deploy(deployed(policy))
    cart.ticks(250)
    seen = len(cart.truth)
    assert cart.ticks(1000)[-1].mode == "running"
    return np.sqrt(np.mean([(s.x**2, s.theta**2) for s in cart.truth[seen:]], axis=0))


@pytest.mark.trial
def test_two_minutes_of_exploring_give_a_better_policy_than_the_wrong_file_did(tmp_path):
    first, recording = policies.train("lspi", WRONG), tmp_path / "explored.mcap"
    with bench_of(TRUE, tmp_path) as bench, cart_on(bench, WRONG) as cart:
        cart.skip_homing()
        cart.orders.deploy(deployed(first))
        cart.orders.start(explore=True)
        cart.finish(Mode.HOMING)
        cart.finish(Mode.WAITING)
        save(recording, WRONG, cart.ticks(6000), {}, plant="serial")
        cart.orders.stop()
        cartpole("train", "lspi", "--from", recording, "-o", tmp_path / "second.policy")
        cart.ticks(50)
        cart.start(first)
        before = rms_under(first, cart)
        after = rms_under(policies.load(tmp_path / "second.policy"), cart)
    print(f"RMS x (m) and θ (rad): {before} before, {after} after")
    assert (after < 0.6 * before).all()
