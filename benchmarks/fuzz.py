"""Fuzz the parsers of requests, rig files, policy files, ONNX networks and MAT logs.

Each must return or raise ValueError, and quickly. Policy files are also altered and sealed again,
since a checksum would hide the checks behind it; those that load are run with bounds checks on.
"""

import argparse
import copy
import io
import math
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = (CACHE := tempfile.TemporaryDirectory()).name

import msgpack
import numpy as np
import onnx
import tomlkit
from scipy.io import savemat

import sim
from benchmarks.fuzz_frames import mutated
from controller.service import messages
from policies import file
from policies.exchange.onnx_file import read_output
from policies.policy import decode, load
from policies.rules import kinds
from sim import feasibility, lanes
from sim.dynamics import State
from sim.logs import read_logs
from sim.rig_file import SHIPPED, parse_rig, rig_text

SAMPLES = [load(path) for path in sorted(Path("tests/policies/samples").glob("*.policy"))]
NETWORKS = sorted(Path("tests/policies/samples/onnx").glob("*.onnx"))
OPERATORS = sorted({node.op_type for path in NETWORKS for node in onnx.load(path).graph.node})
ODD = (
    *(0, 1, -1, 2, 7, 2**31, 2**63 - 1, -(2**63), 0.5, 1e-300, 1e300, -1e300, math.nan, math.inf),
    *(True, "", "é" * 300, "stop", [], [0], [1.0] * 4, [[]], {}, {"kind": "gains"}),
)
SLOW = 3.0  # s, which leaves time to start the process that reads a MAT file


def altered(value, rng):
    """A copy of nested data with one thing changed."""
    if isinstance(value, dict | list) and value and rng.random() < 0.95:
        value = copy.copy(value)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.1:
            del value[key]
        else:
            value[key] = altered(value[key], rng)
        return value
    if isinstance(value, int | float) and rng.random() < 0.5:
        return type(value)(value * rng.choice((-1, 0.001, 0.1, 0.5, 2, 10, 1000)) % 2**62)
    return rng.choice(ODD)


def request(rng):
    fields = {"policy": b"x", "seconds": 1.0, "u": 0.5, "tick": 1, "name": "a", "expires": 1.0}
    fields |= {"x": 0.1, "hold": 0.05}
    values = {"op": rng.choice(list(messages.REQUESTS)), **dict(rng.sample([*fields.items()], 2))}
    body = msgpack.packb(altered(values, rng))
    body = mutated(body, rng) if rng.random() < 0.5 else body
    return body, lambda: messages.parse(body)


def rig_file(rng):
    name = rng.choice(list(SHIPPED))
    if rng.random() < 0.5:
        text = mutated(rig_text(name).encode(), rng).decode(errors="replace")
    else:
        values = altered(altered(sim.load_rig(name).values(), rng), rng)
        text = tomlkit.dumps(values if isinstance(values, dict) else {"cart": values})

    def use():
        rig = parse_rig(text)
        feasibility.hindrances(rig)
        lanes.chain_of(rig)
        assert np.isfinite(sim.step(rig, (0, 0, 0.1, 0), 0.5)).all()

    return text, use


def policy_file(rng):
    content, _ = file.unseal(rng.choice(SAMPLES).encoded)
    part = rng.choice(["features"] * 8 + list(content))
    content[part] = altered(content[part], rng)
    sealed = file.seal(content) if rng.random() < 0.9 else mutated(file.seal(content), rng)

    def use():
        policy = decode(sealed)
        policy.describe()
        for _ in range(10):
            state = [rng.choice((rng.gauss(0, 2), 1e300, -math.inf, math.nan)) for _ in range(4)]
            kinds.act(policy.rule, State(*state))

    return (part, content[part]), use


def onnx_file(rng):
    """Most changes of a byte only spoil the file, so half of these change a field instead."""
    model = onnx.load(rng.choice(NETWORKS))
    node, tensor = rng.choice(model.graph.node), rng.choice(model.graph.initializer)
    names = [name for each in model.graph.node for name in (*each.input, *each.output)]
    match rng.randrange(10):
        case 0:
            node.op_type = rng.choice(OPERATORS)
        case 1 if node.input:
            node.input[rng.randrange(len(node.input))] = rng.choice([*names, ""])
        case 2 if node.attribute:
            rng.choice(node.attribute).i = rng.choice((-5, -1, 0, 1, 2, 7, 2**40))
        case 3:
            tensor.dims[:] = rng.sample([*tensor.dims, 1], len(tensor.dims) + 1)
        case 4:
            tensor.raw_data = mutated(tensor.raw_data, rng)
    content = model.SerializeToString()
    content = mutated(content, rng) if rng.random() < 0.5 else content
    (path := Path(CACHE.name) / "net.onnx").write_bytes(content)

    def use():
        graph, weights = read_output(path).command()
        kinds.act(graph.rule(weights), State(0.1, -1.0, 1e300, math.nan))

    return content.hex(), use


def mat_file(rng):
    time = np.arange(20) / 50
    columns = {"time": time, "angle": np.sin(time)}
    rows = np.rec.fromarrays(list(columns.values()), names=list(columns))
    contents = rng.choice((columns, {"run": columns, "title": "a"}, {"log": rows}))
    savemat(whole := io.BytesIO(), contents, do_compression=rng.random() < 0.2)
    (path := Path(CACHE.name) / "log.mat").write_bytes(content := mutated(whole.getvalue(), rng))
    return content.hex(), lambda: read_logs([path], {})


TARGETS = {each.__name__: each for each in (request, rig_file, policy_file, onnx_file, mat_file)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180, help="for each parser")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS))
    options = parser.parse_args()
    findings = {}
    for policy in SAMPLES:
        lanes.chain_of(policy.rig), policy.act((0, 0, 0, 0))  # compile
    for target in map(TARGETS.get, options.only):
        rng, counts = random.Random(options.seed), Counter()
        end = time.monotonic() + options.seconds
        while time.monotonic() < end:
            given, use = target(rng)
            began = time.monotonic()
            try:
                use()
                counts["accepted"] += 1
            except ValueError as error:
                counts["refused"] += 1
                if type(error) is not ValueError:  # a library's words, not ours
                    findings.setdefault(repr(error)[:60], given)
            except Exception as error:
                findings.setdefault(repr(error)[:60], given)
            if time.monotonic() - began > SLOW:
                findings.setdefault(f"slow {target.__name__}", given)
        print(f"{target.__name__}: {dict(counts)}", flush=True)
    for what, given in findings.items():
        print(f"FOUND {what}\n{str(given)[:1000]}")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
