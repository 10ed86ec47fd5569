import copy
import hashlib
import json
from dataclasses import replace
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policies
from harness.running import cartpole_json
from policies import file
from policies.evaluation import final_score
from policies.policy import decode
from policies.rules.kinds import KINDS
from policies.rules.quadratic import Quadratic

SAMPLES = Path(__file__).parent / "samples"


def resealed(policy, **changes):
    return file.seal({**file.unseal(policy.encoded)[0], **changes})


def test_a_saved_policy_acts_the_same(trained, tmp_path):
    policy = trained("lspi")
    policy.save(tmp_path / "p")
    loaded = policies.load(tmp_path / "p")
    assert loaded.describe() == replace(loaded).describe()
    assert (loaded.id, loaded.rig) == (policy.id, policy.rig)
    for state in np.random.default_rng(0).normal(0, 0.1, (50, 4)):
        assert loaded.act(state) == policy.act(state)
    assert [path.name for path in tmp_path.iterdir()] == ["p"]


def test_the_id_begins_the_sha256_of_the_content(trained):
    content = msgpack.unpackb(trained().encoded)
    stated = content.pop("sha256")
    assert stated == hashlib.sha256(msgpack.packb(content)).hexdigest()
    assert trained().id == stated[:12]


@pytest.mark.parametrize(
    ("version", "kind"),
    [
        *((1, kind) for kind in KINDS if kind not in ("crane", "graph")),
        *((2, kind) for kind in ("crane", "graph", "pump", "swing")),
    ],
)
def test_a_stored_file_opens_whole_and_acts_as_it_did(version, kind):
    sealed = (SAMPLES / f"format-{version}-{kind}.policy").read_bytes()
    assert msgpack.unpackb(sealed)["format"] == version
    policy, content = decode(sealed), msgpack.unpackb(sealed)
    assert (policy.id, policy.features.kind) == (content["sha256"][:12], kind)
    assert (policy.curve, policy.settings) == (content["curve"], content["settings"])
    if score := content["evaluation"]:
        score.pop("earned_by", None)
    assert (policy.evaluation and policy.evaluation.model_dump()) == score
    then = json.loads((SAMPLES / "format-1-commands.json").read_bytes())
    assert [policy.act(state) for state in then["states"]] == pytest.approx(then[kind], abs=1e-8)


@pytest.mark.parametrize(
    "change",
    [
        lambda policy: {"weights": np.nextafter(policy.weights, 0)},
        lambda policy: {"rig": policy.rig.changed({"pole.mass": 0.04})},
        lambda policy: {"features": Quadratic(ranges=(1, 1, 1, 1))},
        lambda policy: {"task": "swing-up"},
    ],
    ids=["weights", "rig", "features", "task"],
)
def test_a_changed_policy_has_no_score_until_it_earns_one(trained, change):
    policy = trained("lspi")
    changed = replace(policy, **(changes := change(policy)))
    (key,) = changes
    in_the_file = decode(resealed(policy, **{key: file.unseal(changed.encoded)[0][key]}))
    for each in (changed, decode(changed.encoded), in_the_file):
        assert (each.describe()["evaluation"], each.curve) == (None, {})
    earned = replace(changed, evaluation=policies.evaluate(changed, episodes=2))
    assert decode(earned.encoded).evaluation.episodes == 2


def test_no_stored_policy_depends_on_the_order_of_a_records_fields():
    policy = policies.load(SAMPLES / "format-2-pump.policy")
    features = policy.features.model_dump()
    features |= {key: dict(reversed(features[key].items())) for key in ("scales", "brake")}
    assert decode(resealed(policy, features=features)).rule == policy.rule


def test_a_score_outlives_changes_that_do_not_bear_on_it(trained):
    policy = trained("lspi")
    assert decode(replace(decode(policy.encoded), seed=9).encoded).evaluation == policy.evaluation


def test_weights_cannot_be_changed_in_place(trained):
    mine = trained().weights.copy()
    policy = replace(trained(), weights=mine)
    mine[:] = 0
    for each in (policy, copy.deepcopy(policy), decode(policy.encoded)):
        with pytest.raises(ValueError, match="read-only"):
            each.weights[0] = 0
        assert each.weights.all() and each.evaluation


def test_a_score_with_no_fingerprint_is_measured_again(tmp_path):
    old = policies.load(SAMPLES / "format-1-quadratic.policy")
    softer = old.weights * ([0.8] * 4 + [1] * 12)  # it still balances, but not as it did
    (tmp_path / "p").write_bytes(resealed(old, weights=softer.tobytes()))
    shown, changed = cartpole_json("show", tmp_path / "p"), policies.load(tmp_path / "p")
    assert shown["id"] == changed.id
    assert shown["evaluation"] == final_score(changed).model_dump()
    assert shown["evaluation"]["rms_angle_deg"] != pytest.approx(old.evaluation.rms_angle_deg, 0.01)


@given(st.data())
def test_any_cut_or_changed_byte_is_refused(trained, data):
    sealed = bytearray(trained().encoded)
    at = data.draw(st.integers(0, len(sealed) - 1))
    with pytest.raises(ValueError, match="truncated"):
        decode(bytes(sealed[:at]))
    sealed[at] ^= data.draw(st.integers(1, 255))
    with pytest.raises(ValueError, match="cannot use"):
        decode(bytes(sealed))


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"weights": np.full(4, np.nan).tobytes()}, "not all finite"),
        ({"weights": np.zeros(3).tobytes()}, "3 weights for 4 features"),
        ({"features": {"kind": "python"}}, "no features of kind"),
        ({"task": "juggle"}, "task"),
        ({"format": 3}, "upgrade"),
    ],
)
def test_a_well_sealed_file_is_still_checked(trained, changes, named):
    with pytest.raises(ValueError, match=named):
        decode(resealed(trained(), **changes))


def test_too_large_a_file_is_refused(tmp_path):
    with (tmp_path / "p").open("wb") as big:
        big.truncate(file.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="too large"):
        policies.load(tmp_path / "p")


@given(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 4))
def test_act_gives_a_command_for_any_state(trained, state):
    assert -1 <= trained().act(state) <= 1


def test_a_stored_file_with_tiles_for_a_falling_pole_acts_as_it_did():
    policy = policies.load(SAMPLES / "format-2-two-way.policy")
    states = [(0.1, 0.0, theta, speed) for theta in (0.1, 1.5, -2.8) for speed in (-6.0, 0.5, 6.0)]
    assert [policy.act(s) for s in states] == [-0.3, 0.9, -0.3, 0.9, -0.3, -0.3, -0.9, -0.2, -0.9]


def test_a_score_outlives_the_migration_of_the_features_that_earned_it(trained):
    stored = file.unseal((SAMPLES / "format-2-swing.policy").read_bytes())[0]
    score = trained().evaluation.model_dump()
    policy = decode(
        file.seal(stored | {"evaluation": score | {"earned_by": file.fingerprint(stored)}})
    )
    assert policy.features.model_dump() != stored["features"]
    for each in (policy, decode(replace(policy).encoded)):
        assert (each.evaluation.model_dump(), each.features) == (score, policy.features)
