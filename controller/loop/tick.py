"""The record of one tick, and its form as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from controller.loop.modes import Mode
from sim.dynamics import State
from sim.estimator import Reading

_KEYS = {"reading": "sample", "run": "flight"}  # where a field's key differs from its name


@dataclass(frozen=True, kw_only=True)
class Tick:
    """docs/protocol.md says what each field holds."""

    tick: int
    time: float  # s on the plant's clock
    state: State
    u: float
    mode: Mode
    reading: Reading
    raw: Mapping[str, int]
    estimator: tuple[float, ...]
    free: bool
    acting: str | None
    noise: float
    braked: bool
    late_ms: float
    compute_ms: float
    missed: int
    link: Mapping[str, int]
    homed: bool
    fault: str | None
    remedy: str | None
    note: str | None
    run: int
    outcome: str | None
    succeeded: bool
    events: tuple[str, ...]
    policy: str | None
    policy_name: str | None
    previous_policy: str | None
    owner: str | None
    run_name: str | None
    driver: str | None
    drivers: Mapping[str, int]
    overridden: int
    agent_state: State | None = None

    def values(self) -> dict[str, Any]:
        """As it is sent and recorded."""
        values = {_KEYS.get(name, name): value for name, value in vars(self).items()}
        values["sample"] = {**self.reading._asdict(), "raw": values.pop("raw")}
        if self.agent_state is None:
            del values["agent_state"]
        return values


_ADAPTER = TypeAdapter(Tick)


def tick_of(values: Mapping[str, Any]) -> Tick:
    """The tick that has these `values`."""
    reading = dict(values["sample"])
    renamed = {"raw": reading.pop("raw"), "reading": reading, "run": values["flight"]}
    return _ADAPTER.validate_python({**values, **renamed})
