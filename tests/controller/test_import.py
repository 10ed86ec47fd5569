"""`cartpole import`, and what it writes in a running service."""

from pathlib import Path

import pytest

import policies
from harness.running import cartpole, cartpole_json, eventually

NETWORK = Path(__file__).parent.parent / "policies/samples/onnx/ppo-vecnormalize.onnx"


@pytest.mark.trial
def test_a_network_and_gains_are_deployed_rolled_back_and_replayed(service, tmp_path):
    network = cartpole_json("import", NETWORK, "-o", tmp_path / "network.policy")
    gains = cartpole_json("import", "--gains", "[2 4 11 2]", "-o", tmp_path / "gains.policy")
    client = service.client
    service.run(network["file"])
    client.deploy(gains["file"])
    assert client.status()["policy"] == gains["id"]
    client.rollback()
    then = client.status()["timing"]["ticks"]
    eventually(lambda: client.status()["timing"]["ticks"] > then + 25)
    assert (client.status()["mode"], client.status()["policy"]) == ("running", network["id"])
    client.stop()
    file = eventually(lambda: client.status()["recorder"]["file"])
    replayed = cartpole_json("replay", service.recordings / file)
    assert (replayed["mismatches"], replayed["commands_checked"] > 20) == (0, True)


def test_a_failure_is_written_beside_a_better_policy_with_advice(trained, tmp_path):
    trained().save(output := tmp_path / "p.policy")
    done = cartpole("import", "--gains", "-2,-4,-11,-2", "-o", output, code=1)
    assert "--gains 2,4,11,2 passes" in done.stderr
    assert policies.load(output).id == trained().id
    assert policies.load(tmp_path / "p-failed.policy").evaluation.successes == 0


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("", "either"),
        ("--gains 1,2,k,4", "four numbers"),
        ("--gains 1,2,3,4 --actions -1,1", "--actions is for a network"),
        ("net.onnx --actions left,right", "a number for each score"),
        ("--gains 1,2,3,4 --task swing-up", "only balance"),
    ],
)
def test_bad_input_exits_2_with_its_cause(tmp_path, line, named):
    assert named in cartpole("import", *line.split(), "-o", "p", code=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
