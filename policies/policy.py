"""A policy: a function of four numbers, and the story of how it was learned."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, JsonValue

from policies import file
from policies.features.base import Features, Rule
from policies.rules import kinds
from sim.checked import Checked, check
from sim.dynamics import Floats, State, as_state
from sim.files.outputs import Kind, check_output, head_of
from sim.files.storage import write_whole
from sim.rig import Rig
from sim.tasks import TaskName
from sim.version import VERSION

POLICY_FILE = Kind(
    "a policy file", (".policy",), lambda old: bool(re.match(file.BEGINNING, head_of(old), re.S))
)


class Evaluation(Checked):
    episodes: int
    successes: int
    mean_steps: float
    rms_angle_deg: float | None  # from the time that the task wants the pole up
    rms_final_x: float  # m, at the episodes' ends
    median_rise_s: float | None  # until the pole is up for good, in the successful episodes
    endings: dict[str, int]
    # The fingerprint of the task, rig, features and weights that were judged.
    earned_by: str | None = Field(default=None, exclude=True, repr=False)

    @property
    def success_rate(self) -> float:
        return self.successes / self.episodes


@dataclass(frozen=True, eq=False)
class Policy:
    """To change one, use `dataclasses.replace`. A score that the copy did not earn is dropped."""

    algorithm: str
    task: TaskName
    rig: Rig
    features: Features
    weights: Floats
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    curve: dict[str, list[float]] = field(default_factory=dict)  # columns, a row a checkpoint
    evaluation: Evaluation | None = None

    version = VERSION  # of the cartpole that wrote its file; None if the file does not say

    def __post_init__(self) -> None:
        weights = np.asarray(self.weights, np.float64)
        # Over bytes, an array cannot be changed in place, behind the back of its score and its id.
        vars(self)["weights"] = np.frombuffer(weights.tobytes()).reshape(weights.shape)
        if self.evaluation and self.evaluation.earned_by != self.fingerprint(self.rig):
            vars(self).update(evaluation=None, curve={})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A deep copy is as frozen as its original."""
        vars(self).update(state)
        self.__post_init__()

    def act(self, state: Sequence[float] | Floats) -> float:
        """The command, from -1 to 1, for the state (x, x_dot, theta, theta_dot)."""
        u = kinds.act(self.rule, as_state(state).wrapped())
        return min(max(u, -1.0), 1.0) if np.isfinite(u) else 0.0

    def save(self, path: str | Path) -> None:
        """It replaces a policy file, and no other."""
        check_output(Path(path), POLICY_FILE)
        write_whole(path, self.encoded)

    def describe(self) -> dict[str, Any]:
        """What the file holds, with the weights only counted."""
        score = self.evaluation and self.evaluation.model_dump()
        return {"id": self.id, **self._content(), "weights": self.weights.size, "evaluation": score}

    def fingerprint(self, rig: Rig) -> str:
        """Names this policy on this rig, which is what earns a score."""
        return file.fingerprint({**self._behaviour(), "rig": rig.values()})

    @cached_property
    def rule(self) -> Rule:
        return self.features.rule(self.weights.flatten())

    @cached_property
    def encoded(self) -> bytes:
        return file.seal(self._content())

    @cached_property
    def id(self) -> str:
        return file.unseal(self.encoded)[1][:12]

    def _behaviour(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "rig": self.rig.values(),
            "features": self.features.model_dump(),
            "weights": self.weights.astype("<f8").tobytes(),
        }

    def _content(self) -> dict[str, Any]:
        score = self.evaluation
        return {
            "algorithm": self.algorithm,
            **self._behaviour(),
            "settings": self.settings,
            "seed": self.seed,
            "curve": self.curve,
            "evaluation": score and {**score.model_dump(), "earned_by": score.earned_by},
            "version": self.version,
        }


class _Content(Checked):
    algorithm: str = Field(max_length=200)
    task: TaskName
    rig: Rig
    features: dict[str, JsonValue]
    weights: bytes = Field(strict=True)
    settings: dict[str, JsonValue]
    seed: int
    curve: dict[str, list[float]]
    evaluation: Evaluation | None
    version: str | None = Field(default=None, max_length=100)


def load(path: str | Path) -> Policy:
    return decode(file.read(path), str(path))


def decode(sealed: bytes, source: str = "the policy") -> Policy:
    """The policy in a file's bytes, checked so that it is safe to run."""
    try:
        values, digest = file.unseal(sealed)
        content = check(_Content, values)
        features = kinds.features_of(dict(content.features))
        weights = _weights(content.weights, features)
        parts: dict[str, Any] = {"features": features, "weights": weights, "evaluation": None}
        policy = Policy(**{key: value for key, value in content if key != "version"} | parts)
        if score := content.evaluation:
            policy = _scored(policy, score, stored=file.fingerprint(values))
        with np.errstate(all="ignore"):
            if not np.isfinite(policy.rule.act(State(0.0, 0.0, 0.0, 0.0))):
                raise ValueError("its action rule is not finite")
    except ValueError as error:
        raise ValueError(f"cannot use {source}: {error}") from None
    vars(policy).update(encoded=sealed, id=digest[:12], version=content.version)  # as written
    return policy


def _scored(policy: Policy, score: Evaluation, stored: str) -> Policy:
    """The policy with its file's score, unless the file says that something else earned it.

    The fingerprint is then taken afresh, since a later release may fill in more of the rig.
    """
    if score.earned_by in (stored, None):
        score = score.model_copy(update={"earned_by": policy.fingerprint(policy.rig)})
    return replace(policy, evaluation=score)


def _weights(packed: bytes, features: Features) -> Floats:
    if len(packed) != 8 * features.size:
        raise ValueError(f"it has {len(packed) // 8} weights for {features.size} features")
    weights = np.frombuffer(packed, "<f8").astype(np.float64)
    if not np.isfinite(weights).all():
        raise ValueError("its weights are not all finite")
    return weights
