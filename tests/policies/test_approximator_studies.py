import numpy as np
import pytest

from policies.studies.approximators import STUDIES, worst_fall
from policies.studies.conduct import conduct
from policies.studies.runs import Workers


def verdicts(study, usual, **arms):
    """For 8 seeds of made-up results: `usual` in each arm, but for the changes in `arms`."""
    spread = 1 + np.arange(8) / 100
    data = {
        arm: {name: value * spread for name, value in {**usual, **arms.get(arm, {})}.items()}
        for arm in STUDIES[study].arms
    }
    return [claim.holds for claim in STUDIES[study].claims(data)]


def test_the_worst_fall_is_counted_only_once_something_was_learned():
    fall = worst_fall(np.array([60.0, 6, 200, 100, 900, 180, 1000]))
    assert fall == {"retained": pytest.approx(0.2), "trough": 180}
    assert np.isnan(worst_fall(np.array([60.0, 6, 90]))["retained"])


def test_the_actor_critic_verdicts_follow_the_data():
    def waits(episodes):
        return {"episodes_to_balance": episodes, "diverged": 0}

    rates = ["α=0.001", "α=0.01", "α=0.1", "α=1", "α=10", "α=100"]
    as_published = {arm: waits(250 - 30 * n) for n, arm in enumerate(rates)}
    assert verdicts("actor-critic", waits(900), **as_published) == [True] * 4
    contrary = {"α=0.001": waits(800), "α=100": waits(np.nan)}
    assert verdicts("actor-critic", waits(400), **contrary) == [False] * 4
    assert verdicts("actor-critic", waits(np.nan)) == [False, False, None, None]


def test_the_sarsa_verdicts_follow_the_data():
    poor = {"best_steps": 10, "episodes_to_balance": np.nan, "diverged": 0, "episode": 50}
    poor |= {"retained": 0.8, "trough": 20}
    good = {"best_steps": 900}
    as_published = {"α=0.001 ε=1": good, "radial": good, "tiles": good}
    as_published["network"] = {**good, "retained": 0.1}
    assert verdicts("sarsa", poor, **as_published) == [True] * 8
    contrary = {"linear": {"episodes_to_balance": 7}, "polynomial": good}
    contrary |= {"slow network": {"retained": 0.3}, "α=0.001 ε=0.001": good}
    assert verdicts("sarsa", poor, **contrary) == [False] * 8
    alike = verdicts("sarsa", poor)
    assert alike[1] is alike[-1] is None


@pytest.mark.trial
def test_the_studies_run_on_the_real_learners(tmp_path):
    found = conduct(["actor-critic"], tmp_path, 2, Workers(1), {"episodes": 700})
    arms = found["actor-critic"]["arms"]
    assert min(arms["α=0.001"]["best_steps"]) > 3 * max(arms["α=100"]["best_steps"])
    found = conduct(["sarsa"], tmp_path, 1, Workers(1), {"episodes": 300})["sarsa"]
    assert found["arms"]["α=1000 ε=1"]["diverged"] == [1]
    assert found["arms"]["linear"]["episodes_to_balance"] == [None]
    assert (tmp_path / "sarsa-forgetting.png").read_bytes().startswith(b"\x89PNG")
