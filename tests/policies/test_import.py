"""Gains and ONNX networks as policies. The samples are real exports: see their export.py."""

import math
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

import policies
import sim
from policies import file
from policies.exchange import gains, network
from policies.exchange.onnx_file import read_output
from policies.policy import Policy, decode
from policies.rules.graph import MAX_TAPE

SAMPLES = Path(__file__).parent / "samples"
EXPORTS = SAMPLES / "onnx"
RIG = sim.load_rig("pendule-pi")
SIZES = np.geomspace(0.01, 1, 300)[:, None]
STATES = (SIZES * np.random.default_rng(0).uniform(-3, 3, (300, 4))).astype(np.float32)


def written(folder, body, inputs="float[1,4] s", opset=18, **constants):
    """A model in ONNX's own text form, with the output `u`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "ai.onnx.ml": 1]>'
    model = parser.parse_model(f"{header} net ({inputs}) => (float u) {{ {body} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(model, folder / "net.onnx")
    return folder / "net.onnx"


def unjudged(path):
    """By way of its file's bytes."""
    return decode(Policy("imported", "balance", RIG, *read_output(path).command()).encoded)


def assert_acts_as_onnxruntime(path):
    session, policy = onnxruntime.InferenceSession(path), unjudged(path)
    (state,) = session.get_inputs()
    shape = [size if isinstance(size, int) else 1 for size in state.shape]
    theirs = np.clip(
        [session.run(None, {state.name: s.reshape(shape)})[0].flat[0] for s in STATES], -1, 1
    )
    assert np.ptp(theirs) > 1e-3
    assert [policy.act(s) for s in STATES] == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        *("ppo-vecnormalize", "ppo-two-actions", "sac", "td3-dynamo"),
        *("activations-dynamo", "activations-opset-13", "skip-unbatched"),
    ],
)
def test_a_real_export_acts_as_in_onnxruntime(name):
    assert_acts_as_onnxruntime(EXPORTS / f"{name}.onnx")


W = np.random.default_rng(1).normal(0, 0.2, (4, 3))


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("u = Gemm<alpha=0.5, beta=2.0>(s, w, b)", {"w": W, "b": W[0]}),
        ("u = Gemm<transA=1, transB=1>(w, s)", {"w": W}),
        ("t = Transpose(s) u = MatMul(w, t)", {"w": W.T}),
        ("u = Slice(s, a, b, axis, by)", {"a": [-2], "b": [-9], "axis": [1], "by": [-1]}),
        ("a, b, u = Split<axis=1>(s, sizes)", {"sizes": [1, 2, 1]}),
        ("r = Reshape(s, to) u = ReduceMean<keepdims=0>(r, axis)", {"to": [2, -1], "axis": [0]}),
        ("u = Clip(s, low, high)", {"low": -np.inf, "high": 0.1}),
        ("r = Sqrt(s) c = Greater(s, zero) n = Sign(s) u = Where(c, r, n)", {"zero": 0.0}),
        ("a = Abs(s) u = Pow(a, power)", {"power": 1.5}),
        ("i = ArgMax<axis=1>(s) u = Gather(table, i)", {"table": [0.5, -1.0, 0.0, 0.25]}),
        ("t = Transpose(s) u = GatherND(t, order)", {"order": [[2], [0]]}),
        ("i = ArgMax<axis=1>(s) u = GatherND(table, i)", {"table": [0.5, -1.0, 0.0, 0.25]}),
        ("l = LogSoftmax(s) e = Exp(l) u = Min(e, s, cap)", {"cap": 0.2}),
        ("u = ai.onnx.ml.Scaler<offset=[0.1, 0.0, 0.0, 0.0], scale=[0.5, 1.0, 2.0, 3.0]>(s)", {}),
        (
            "u = ai.onnx.ml.LinearRegressor<coefficients=[0.1,0.2,0.3,0.4], intercepts=[0.1]>(s)",
            {},
        ),
        ("u = Tanh(s) ignored = Floor(s) drawn = RandomNormalLike(s)", {}),
    ],
)
def test_an_operator_acts_as_in_onnxruntime(tmp_path, body, constants):
    assert_acts_as_onnxruntime(written(tmp_path, body, **constants))


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("step", ["Softmax", "Softmax<axis=1>", "LogSoftmax<axis=-2>"])
def test_a_softmax_has_the_meaning_of_its_opset(tmp_path, step, opset):
    body = f"r = Reshape(s, to) u = {step}(r)"
    assert_acts_as_onnxruntime(written(tmp_path, body, opset=opset, to=[1, 2, 2]))


@pytest.fixture
def few_episodes(monkeypatch):
    monkeypatch.setattr("policies.evaluation.FINAL_EPISODES", 32)


K = np.array([[1.0], [2], [30], [5]])  # push the way of k · state, and Gymnasium's pole stays up
SCORES = "h = MatMul(s, w) u = Add(h, b)"
THREE = {"w": K * [-1, 0, 1], "b": [100.0, 100.1, 100.0]}  # as values of Q, far from ±1


@pytest.mark.parametrize(
    ("body", "constants", "given", "actions"),
    [
        (SCORES, {"w": K * [-1, 1], "b": 100.0}, None, (-1, 1)),
        (SCORES, {"w": K * [1, -1], "b": 0.0}, (0.5, -0.5), (0.5, -0.5)),
        (SCORES, THREE, (-1, 0, 1), (-1, 0, 1)),
        ("h = MatMul(s, w) u = ArgMax<axis=1>(h)", {"w": K * [-1, 1]}, None, (-1, 1)),
    ],
)
@pytest.mark.usefixtures("few_episodes")
def test_the_action_with_the_best_score_is_taken(tmp_path, body, constants, given, actions):
    path = written(tmp_path, body, **constants)
    policy = policies.from_onnx(path, "gym", actions=given)
    assert policy.evaluation.success_rate == 1
    best = np.argmax(STATES @ constants["w"] + constants.get("b", 0), axis=1)
    assert [policy.act(s) for s in STATES] == [actions[n] for n in best]


def test_a_real_export_that_gives_the_number_of_its_action_is_followed():
    session = onnxruntime.InferenceSession(path := EXPORTS / "ppo-index.onnx")
    policy, name = policies.from_onnx(path, "gym"), session.get_inputs()[0].name
    chosen = [session.run(None, {name: s[None]})[0].item() for s in STATES]
    assert [policy.act(s) for s in STATES] == [2 * n - 1 for n in chosen]


@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.usefixtures("few_episodes")
def test_a_command_that_is_followed_by_other_numbers_is_still_the_command(tmp_path, width):
    w = np.pad([[2.0], [4], [11], [2]], ((0, 0), (0, width - 1)))
    policy = policies.from_onnx(written(tmp_path, "u = MatMul(s, w)", w=w), RIG)
    assert policy.act((0, 0, 0.01, 0)) == pytest.approx(0.11)


@pytest.mark.parametrize(
    ("constants", "actions", "words"),
    [
        (THREE, None, "3 actions; give the command for each"),
        ({"w": np.ones((4, 5)), "b": 0.0}, None, "as in --actions -1,-0.5,0,0.5,1$"),
        (THREE, (-1, 1), "scores 3 actions, and --actions names 2"),
        (THREE, (-10, 0, 10), "from -1 to 1"),
        ({"w": K, "b": 0.0}, (-1, 1), "leave out --actions"),
    ],
)
def test_the_actions_must_match_the_scores(tmp_path, constants, actions, words):
    with pytest.raises(ValueError, match=words):
        policies.from_onnx(written(tmp_path, SCORES, **constants), "gym", actions=actions)


@pytest.mark.usefixtures("few_episodes")
def test_a_network_that_only_gymnasiums_short_episodes_pass_is_told_so(tmp_path):
    w = np.array([[-0.02], [0.5], [30], [5]]) * [-1, 1]  # nothing brings the cart back
    policy = policies.from_onnx(written(tmp_path, "u = MatMul(s, w)", w=w), "gym")
    env = gymnasium.make("CartPole-v1")
    state, fell, lasted = env.reset(seed=0)[0], False, False
    while not (fell or lasted):
        state, _, fell, lasted, _ = env.step(int(np.argmax(state @ w)))
    assert lasted and policy.evaluation.success_rate < 0.9
    advice = "; ".join(network.remedies(policy))
    assert "500 steps" in advice and "6,000" in advice and "scaling" not in advice


def test_the_advice_names_no_rig_that_cannot_be_given(tmp_path):
    path = written(tmp_path, "u = MatMul(s, w)", w=-K)
    advice = network.remedies(policies.from_onnx(path, RIG.changed({"name": "mine"})))
    assert "--rig mine" not in "; ".join(advice)


def doubling(step, first):
    return f"{first} " + " ".join(step.format(f"t{n + 1}", f"t{n}") for n in range(40))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a cap on memory")
def test_a_small_file_that_describes_too_many_numbers_is_refused_in_little_memory(tmp_path):
    sizes = {"one": [[1.0]], "tall": [500_000, 1], "wide": [1, 500_000], "zero": [[0]]}
    sizes |= {"none": [0], "long": [500_000]}
    big = "a = Expand(one, tall) b = Expand(one, wide)"
    many = " ".join(f"n{n} = Neg(a)" for n in range(1000))
    bodies = [
        doubling("{0} = Concat<axis=1>({1}, {1})", "t0 = Identity(s)") + " u = Relu(t40)",
        doubling("{0} = Concat<axis=1>({1}, {1})", "t0 = Identity(one)") + " u = Add(s, t40)",
        f"{big} c = Add(a, b) u = Mul(s, c)",
        f"{big} c = MatMul(a, b) u = Mul(s, c)",
        f"{big} i = Expand(zero, tall) c = Gather(b, i) u = Mul(s, c)",
        "i = Expand(none, long) u, c = Split(s, i)",
        f"{big} {many} u = Sum(s, {', '.join(f'n{n}' for n in range(1000))})",
    ]
    for n, body in enumerate(bodies):
        written(tmp_path, body, **sizes).rename(tmp_path / f"{n}.onnx")
    calls = " ".join(
        f'<domain: "f", opset_import: ["f": 1]> F{n} (a) => (c) '
        f"{{ b = f.F{n + 1}(a) c = f.F{n + 1}(b) }}"
        for n in range(40)
    )
    header = '<ir_version: 10, opset_import: ["": 18, "f": 1]>'
    text = f"{header} net (float[1,4] s) => (float u) {{ u = f.F0(s) }} {calls}"
    onnx.save(parser.parse_model(text), tmp_path / "calls.onnx")
    program = """if True:
        import pathlib, resource, sys, psutil
        from policies.exchange.onnx_file import read_output
        cap = psutil.Process().memory_info().vms + 500_000_000
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
            try:
                read_output(path)
            except ValueError as error:
                print(error)"""
    said = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True, timeout=60)
    assert said.count("too large") == len(bodies) and "more than 10,000 nodes" in said


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        ("f = Floor(s) u = Atan(f)", {}, "lacks the operator Atan and Floor"),
        ("u = com.example.Relu(s)", {}, "lacks the operator com.example.Relu"),
        ("i = Cast<to=7>(s) u = Cast<to=1>(i)", {}, "Cast .* rounds to INT64"),
        ("u = GatherND(s, at)", {"at": [[0, 2]]}, "several axes"),
        ("u = Relu<leak=0.5>(s)", {}, "Relu .*leak"),
        ("u = Relu(s)", {"inputs": "float[1,5] s"}, r"shape \[1, 5\]"),
        ("u = Relu(s)", {"inputs": "float16[1,4] s"}, "float32"),
        ("u = Add(s, h)", {"inputs": "float[1,4] s, float[1,4] h"}, "one input"),
        ("u = Mul(s, w)", {"w": np.nan}, "not all finite"),
        ("d = Div(s, s) u = ReduceSum(d)", {}, "not finite for a state of zeros"),
        ("u = MatMul(s, w)", {"w": np.ones((5, 1))}, "MatMul"),
        ("u = Expand(s, to)", {"to": [10**12, 4]}, "too large"),
        ("u = MatMul(s, w)", {"w": np.ones((4, MAX_TAPE))}, "too large"),
        ("h = MatMul(s, v) u = MatMul(h, w)", {"v": np.ones((4, 800)), "w": np.eye(800)}, "large"),
    ],
)
def test_a_network_that_we_cannot_run_is_refused(tmp_path, body, options, words):
    with pytest.raises(ValueError, match=words):
        network.from_onnx(written(tmp_path, body, **options), RIG)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ppo-sampling.onnx", "deterministic=True"),
        ("export.py", "not an ONNX file"),
    ],
)
def test_a_wrong_export_is_refused_with_the_remedy(name, words):
    with pytest.raises(ValueError, match=words):
        read_output(EXPORTS / name)


def test_weights_are_read_only_from_the_models_own_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    outside = Path(shutil.copy(EXPORTS / "td3-dynamo.onnx.data", tmp_path / "data"))
    (folder / "link").symlink_to(outside)
    (folder / "short").write_bytes(outside.read_bytes()[:100])
    refusals = dict.fromkeys(["../data", str(outside), "link"], "outside its folder")
    for location, words in (refusals | {"absent": "beside it", "short": "cut short"}).items():
        model = onnx.load(EXPORTS / "td3-dynamo.onnx", load_external_data=False)
        for entry in (e for tensor in model.graph.initializer for e in tensor.external_data):
            entry.value = location if entry.key == "location" else entry.value
        (folder / "net.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(ValueError, match=words):
            read_output(folder / "net.onnx")


def test_only_the_import_needs_onnx(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(RuntimeError, match="pip install onnx"):
        network.from_onnx(EXPORTS / "sac.onnx", RIG)
    assert policies.load(SAMPLES / "format-2-graph.policy").act((0, 0, 0.02, 0)) > 0


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ([{"op": "tanh", "width": 4, "a": 1}], "layer 1 reads"),
        ([{"op": "add", "width": 2, "b": 3}], "layer 1 reads"),
        ([{"op": "repeat", "width": 2, "a": 4}], "layer 1 reads"),
        ([{"op": "copy", "width": 1}, {"op": "dense", "width": 1, "b": 6}], "layer 2 reads"),
        ([{"op": "copy", "width": 1, "a": -1}], "greater than or equal to 0"),
        ([{"op": "repeat", "width": MAX_TAPE - 3}], "at most"),
        ([{"op": "repeat", "width": 900}, {"op": "dense", "width": 900, "b": 900}], "at most"),
        ([{"op": "constant", "width": 2}], "0 weights for 2"),
        ([{"op": "floor", "width": 1}], "no layer 'floor'"),
        ([{"op": "den\N{LATIN SMALL LETTER LONG S}e", "width": 1}], "no layer"),  # DENSE, in upper
    ],
)
def test_layers_that_would_leave_their_arrays_are_refused(layers, words):
    content = file.unseal((SAMPLES / "format-2-graph.policy").read_bytes())[0]
    content |= {"features": {"kind": "graph", "layers": layers}, "weights": b""}
    with pytest.raises(ValueError, match=words):
        decode(file.seal(content))


def test_threads_do_not_share_a_networks_scratch_space(tmp_path):
    v, w = np.random.default_rng(0).normal(0, 0.02, (2, 4, 3000))
    policy = unjudged(written(tmp_path, "h = MatMul(s, v) u = MatMul(h, w)", v=v, w=w[0]))
    states = np.tile(STATES, (5, 1))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(policy.act, states)) == pytest.approx(states @ v @ w[0], abs=1e-6)


def test_gains_act_as_given_and_are_judged():
    policy = policies.from_gains(np.array([[2, 4, 11, 2]]), RIG)  # python-control's shape
    assert policy.act((0.01, 0.02, -0.03, 0.04)) == pytest.approx(0.02 + 0.08 - 0.33 + 0.08)
    assert policy.evaluation.success_rate == 1


@pytest.mark.parametrize("wrong", [(1, 2, 3), (1, 2, 3, np.nan), (1, 2, 3, 4j), "1234", None])
def test_gains_must_be_four_numbers(wrong):
    with pytest.raises(ValueError, match="four numbers"):
        policies.from_gains(wrong, RIG)


def test_a_textbooks_gains_fail_with_ours_as_the_advice():
    textbook = -RIG.motor.max_force * np.array([2, 4, 11, 2])  # F = −Kx, in newtons
    advice = gains.remedies(policies.from_gains(textbook, RIG))
    assert any("--gains 2,4,11,2 " in remedy and "−Kx" in remedy for remedy in advice)


@pytest.mark.parametrize(("rig", "ours"), [(RIG, (2, 4, 11, 2)), ("gym", (0.4, 0.7, 7, 1.5))])
@pytest.mark.parametrize(
    ("order", "scale", "words"),
    [
        ([2, 3, 0, 1], 1, "theta, theta_dot, x, x_dot"),
        ([2, 0, 3, 1], -1, "−Kx"),
        ([0, 1, 2, 3], [1, 1, math.radians(1), math.radians(1)], "degrees"),
    ],
)
def test_gains_with_the_angle_first_or_in_degrees_are_put_right(rig, ours, order, scale, words):
    (advice,) = gains.remedies(policies.from_gains(np.array(ours)[order] * scale, rig))
    assert advice.startswith(f"--gains {','.join(map(str, ours))} passes") and words in advice
