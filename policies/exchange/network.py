"""A policy from an ONNX network, and what is likely to be wrong with one that fails."""

import math
from importlib.util import find_spec
from pathlib import Path

from policies.exchange.judging import judged
from policies.policy import Policy
from policies.rollout import Progress
from policies.rules import kinds
from sim import feasibility
from sim.dynamics import State
from sim.rig import Rig
from sim.rig_file import load_rig
from sim.tasks import check_task


def from_onnx(
    path: str | Path, rig: Rig | str, task: str = "balance", progress: Progress = lambda _: None
) -> Policy:
    """The network is given the state, and gives u first. Its `evaluation` says how it does."""
    rig = load_rig(rig)
    task = check_task(task)
    if not find_spec("onnx"):
        raise RuntimeError("reading a network needs the package onnx; run `pip install onnx`")
    from policies.exchange.onnx_file import read_network

    graph, weights = read_network(Path(path))
    if not math.isfinite(kinds.act(graph.rule(weights), State(0.0, 0.0, 0.0, 0.0))):
        raise ValueError(f"cannot import {path}: its command is not finite for a state of zeros")
    return judged(graph, weights, rig, task, progress)


def remedies(policy: Policy) -> list[str]:
    """For a network that failed."""
    return [
        *feasibility.hindrances(policy.rig),
        "the network is given (x, x_dot, theta, theta_dot) in metres and radians, so export it "
        "with any scaling that it was trained with, such as VecNormalize's",
        "the first number that it gives must be u, from -1 to 1",
        f"check that it was trained for --rig {policy.rig.name} and --task {policy.task}",
    ]
