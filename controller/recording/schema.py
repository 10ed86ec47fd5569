"""What a recording's messages hold: format 2."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct
from pydantic_core import to_json

from controller.loop.events import Event
from controller.loop.tick import Tick

FORMAT = 2
GUARD, ESTIMATOR = 2, 2  # their revisions; `migration.py` has the earlier ones, for a replay
ABOUT, LOSSES, SHELVED = "cartpole", "cartpole.losses", "cartpole.policy"  # metadata records
TICKS, EVENTS = "/tick", "/event"  # topics
POLICY_SUFFIX = ".policy"  # of an attachment, after the policy's id


class EventMessage(Event, frozen=True, kw_only=True):
    tick: int
    text: str


def encode(values: Mapping[str, Any]) -> bytes:
    """JSON without nulls, which viewers' schemas cannot describe. NaN becomes the string "NaN"."""
    return to_json(_present(dict(values)), inf_nan_mode="strings")


def json_schema(model: type[Struct], example: Mapping[str, Any]) -> bytes:
    """The model's schema in the subset that Foxglove reads: no $ref, no unions, every key named."""
    schema = msgspec.json.schema(model)
    if model is Tick:  # these are written for viewers, though they are not read back
        text = {"type": "string"}
        schema["$defs"]["Event"]["properties"]["text"] = text
        schema["$defs"]["Tick"]["properties"] |= {
            "driver": text | {"description": "policy, agent or fallback"},
            "events": {"type": "array", "items": text},
        }

    def plain(node: dict[str, Any], value: Any) -> dict[str, Any]:
        told = {"description": node["description"]} if "description" in node else {}
        if "anyOf" in node:
            return plain(node["anyOf"][0], value) | told
        if "$ref" in node:
            return plain(schema["$defs"][node["$ref"].rpartition("/")[2]], value) | told
        kind = node.get("type", "string")  # a choice of words has none
        if kind == "array":
            told["items"] = plain(node.get("items") or node["prefixItems"][0], {})
        elif kind == "object":
            named = node.get("properties") or {key: {"type": "number"} for key in value}
            told["properties"] = {key: plain(part, value.get(key)) for key, part in named.items()}
        return {"type": kind, **told}

    return to_json(plain(schema, example))


def _present(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _present(part) for key, part in value.items() if part is not None}
    return list(map(_present, value)) if isinstance(value, list) else value
