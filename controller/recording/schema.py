"""What a recording's messages hold: format 1. A later field needs a default, so old files open."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, computed_field
from pydantic_core import to_json

from controller.loop.drivers import driver_of
from controller.loop.modes import Mode

FORMAT = 1
GUARD = 2  # the guard's revision. The first kept no room on a board for the pull of the pole
ABOUT, LOSSES = "cartpole", "cartpole.losses"  # metadata records
TICKS, EVENTS = "/tick", "/event"  # topics
POLICY_SUFFIX = ".policy"  # of an attachment, after the policy's id


class Message(BaseModel):
    model_config = ConfigDict(frozen=True)


class Sample(Message):
    x: float = Field(description="m, as measured")
    theta: float = Field(description="rad, as measured")
    u: float = Field(description="the command in force from this instant")
    rates: tuple[float, float] | None = Field(default=None, description="on a rig with no encoders")
    missed: int = Field(ge=0, description="ticks unread since the last sample")
    fresh: bool = Field(description="the origin or the zero has moved")
    raw: dict[str, int] = Field(description="the board's own numbers")


class RecordedTick(Message):
    tick: int = Field(ge=0, lt=2**63)
    time: float = Field(ge=0, lt=1e10, description="s on the plant's clock")
    sample: Sample
    state: tuple[float, float, float, float] = Field(description="x, x_dot, theta, theta_dot")
    u: float = Field(description="the command sent")
    mode: Mode
    estimator: list[float] = Field(min_length=5, description="the state now, the zero, the queue")
    free: bool = Field(description="no hand is on the pole")
    acting: str | None = Field(default=None, description="policy or agent")
    noise: float = Field(description="added to the policy's command")
    braked: bool
    late_ms: float = Field(allow_inf_nan=False)
    compute_ms: float = Field(allow_inf_nan=False)
    missed: int = Field(description="since the service began")
    link: dict[str, int] = Field(description="counts of what went wrong on the serial link")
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
    drivers: dict[str, int] | None = Field(default=None, description="the run's ticks so far")
    overridden: int | None = Field(default=None, description="of those, the ones braked")
    agent_state: tuple[float, float, float, float] | None = Field(
        default=None, description="in an agent's run, the state to answer"
    )

    @computed_field(description="policy, agent or fallback")  # type: ignore[prop-decorator]
    @property
    def driver(self) -> str | None:
        """Worked out from the fields that every recording has."""
        return driver_of(self.acting, self.agent_state is not None)


class Event(Message):
    tick: int
    text: str


def encode(values: Mapping[str, Any]) -> bytes:
    """JSON without nulls, which viewers' schemas cannot describe. NaN becomes the string "NaN"."""
    return to_json(_present(values), inf_nan_mode="strings")


def json_schema(model: type[Message], example: Mapping[str, Any]) -> bytes:
    """The model's schema in the subset that Foxglove reads: no $ref, no unions, every key named."""
    schema = model.model_json_schema(mode="serialization")

    def plain(node: dict[str, Any], value: Any) -> dict[str, Any]:
        told = {"description": node["description"]} if "description" in node else {}
        if "anyOf" in node:
            return plain(node["anyOf"][0], value) | told
        if "$ref" in node:
            return plain(schema["$defs"][node["$ref"].rpartition("/")[2]], value) | told
        if node["type"] == "array":
            told["items"] = plain(node.get("items") or node["prefixItems"][0], None)
        elif node["type"] == "object":
            named = node.get("properties") or {key: {"type": "number"} for key in value}
            told["properties"] = {key: plain(part, value.get(key)) for key, part in named.items()}
        return {"type": node["type"], **told}

    return to_json(plain(schema, example))


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _present(value) if isinstance(value, dict) else value
        for key, value in values.items()
        if value is not None
    }
