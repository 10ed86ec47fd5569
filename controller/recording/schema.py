"""What a recording's messages hold: format 1. A later field needs a default, so old files open."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from pydantic_core import to_json

from controller.loop.drivers import driver_of
from controller.loop.modes import Mode

FORMAT = 1
GUARD = 2  # the guard's revision. The first kept no room on a board for the pull of the pole
ABOUT, LOSSES = "cartpole", "cartpole.losses"  # metadata records
TICKS, EVENTS = "/tick", "/event"  # topics
POLICY_SUFFIX = ".policy"  # of an attachment, after the policy's id

Finite = Annotated[float, Meta(ge=-1e308, le=1e308)]
Four = tuple[float, float, float, float]
Counts = dict[str, int]


# No message refers to itself, so the garbage collector need not spend time on them.
class RecordedSample(Struct, frozen=True, kw_only=True, gc=False):
    x: Annotated[float, Meta(description="m, as measured")]
    theta: Annotated[float, Meta(description="rad, as measured")]
    u: Annotated[float, Meta(description="the command in force from this instant")]
    rates: Annotated[tuple[float, float] | None, Meta(description="if it has no encoders")] = None
    missed: Annotated[int, Meta(ge=0, description="ticks unread since the last sample")]
    fresh: Annotated[bool, Meta(description="the origin or the zero has moved")]
    raw: Annotated[Counts, Meta(description="the board's own numbers")]


class RecordedTick(Struct, frozen=True, kw_only=True, gc=False):
    tick: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    time: Annotated[float, Meta(ge=0, lt=1e10, description="s on the plant's clock")]
    state: Annotated[Four, Meta(description="x, x_dot, theta, theta_dot")]
    u: Annotated[float, Meta(description="the command sent")]
    mode: Mode
    sample: RecordedSample
    estimator: Annotated[list[float], Meta(min_length=5, description="the state now, zero, queue")]
    free: Annotated[bool, Meta(description="no hand is on the pole")]
    acting: Annotated[str | None, Meta(description="policy or agent")] = None
    noise: Annotated[float, Meta(description="added to the policy's command")]
    braked: bool
    late_ms: Finite
    compute_ms: Finite
    missed: Annotated[int, Meta(description="since the service began")]
    link: Annotated[Counts, Meta(description="counts of what went wrong on the serial link")]
    homed: bool
    fault: str | None = None
    remedy: str | None = None
    note: str | None = None
    flight: int
    outcome: str | None = None
    succeeded: bool
    events: list[str]
    policy: str | None = None
    policy_name: str | None = None
    previous_policy: str | None = None
    owner: str | None = None
    run_name: str | None = None
    drivers: Annotated[Counts | None, Meta(description="the run's ticks so far")] = None
    overridden: Annotated[int | None, Meta(description="of those, the ones braked")] = None
    agent_state: Annotated[Four | None, Meta(description="the state that an agent answers")] = None

    @property
    def driver(self) -> str | None:
        """Worked out from the fields that every recording has."""
        return driver_of(self.acting, self.agent_state is not None)


class Event(Struct):
    tick: int
    text: str


def encode(values: Mapping[str, Any]) -> bytes:
    """JSON without nulls, which viewers' schemas cannot describe. NaN becomes the string "NaN"."""
    return to_json(_present(values), inf_nan_mode="strings")


def json_schema(model: type[Struct], example: Mapping[str, Any]) -> bytes:
    """The model's schema in the subset that Foxglove reads: no $ref, no unions, every key named."""
    schema = msgspec.json.schema(model)
    if model is RecordedTick:  # `driver` is written for viewers, though it is not read back
        driver = {"type": "string", "description": "policy, agent or fallback"}
        schema["$defs"][model.__name__]["properties"]["driver"] = driver

    def plain(node: dict[str, Any], value: Any) -> dict[str, Any]:
        told = {"description": node["description"]} if "description" in node else {}
        if "anyOf" in node:
            return plain(node["anyOf"][0], value) | told
        if "$ref" in node:
            return plain(schema["$defs"][node["$ref"].rpartition("/")[2]], value) | told
        kind = node.get("type", "string")  # a choice of words has none
        if kind == "array":
            told["items"] = plain(node.get("items") or node["prefixItems"][0], None)
        elif kind == "object":
            named = node.get("properties") or {key: {"type": "number"} for key in value}
            told["properties"] = {key: plain(part, value.get(key)) for key, part in named.items()}
        return {"type": kind, **told}

    return to_json(plain(schema, example))


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _present(value) if isinstance(value, dict) else value
        for key, value in values.items()
        if value is not None
    }
