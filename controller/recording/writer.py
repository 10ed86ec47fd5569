"""Writing one recording, and waiting for the disk to do it."""

import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from mcap import records as mcap

from controller.loop.tick import Tick
from controller.recording import schema, shelf
from controller.recording.container import Container, Entry
from sim.rig import Rig
from sim.version import VERSION

BATCH = 500  # ticks in a chunk, where nothing asks for them to be written sooner
_TICKS, _EVENTS = 1, 2  # the ids of the channels and of their schemas


class Writer:
    def __init__(
        self, path: Path, rig: Rig, about: Mapping[str, str], started: float, shelving: bool = False
    ) -> None:
        """`about` has at least the `plant`, and `started` is the Unix time of the first tick.

        With `shelving`, large policies go on the shelf beside the file.
        """
        self._folder, self._shelving = path.parent, shelving
        self._started = started
        self._origin: float | None = None  # the first tick's time on the plant's clock
        self._described = False
        self._attached: set[str] = set()
        facts = {"format": schema.FORMAT, "rig": schema.encode(rig.values()).decode()}
        facts |= {"guard": schema.GUARD, "estimator": schema.ESTIMATOR, "version": VERSION}
        facts |= {"started": started, **about}
        metadata = mcap.Metadata(schema.ABOUT, {key: str(fact) for key, fact in facts.items()})
        self._container = Container(path, [metadata])

    def write(self, ticks: Sequence[Tick], policies: Mapping[str, bytes]) -> None:
        """Write these ticks now, with those of the policies that they name: all, or none."""
        self._origin = ticks[0].time if self._origin is None else self._origin
        entries = [] if self._described else _channels(ticks[0])
        messages, new = [], self.unattached(policies)
        for tick in ticks:
            at = round(1e9 * self._started) + round(1e9 * (tick.time - self._origin))
            if tick.policy and (encoded := new.pop(tick.policy, None)):
                entries.append(self._entry_for(tick.policy, encoded, at))
            number = tick.tick
            told = [(_EVENTS, {"tick": number, **event.values()}) for event in tick.happened]
            for channel, values in ((_TICKS, tick.values()), *told):
                messages.append(
                    mcap.Message(channel, at, schema.encode(values), at, number % 2**32)
                )
        self._container.append(entries, messages)
        self._described = True
        self._attached |= policies.keys() - new.keys()

    def unattached(self, policies: Mapping[str, bytes]) -> dict[str, bytes]:
        return {key: encoded for key, encoded in policies.items() if key not in self._attached}

    def note_losses(self, ticks: int, cause: str) -> None:
        losses = mcap.Metadata(schema.LOSSES, {"ticks": str(ticks), "cause": cause})
        self._container.append([losses], [])

    def close(self) -> None:
        self._container.close()

    def _entry_for(self, policy_id: str, encoded: bytes, at: int) -> Entry:
        if self._shelving and shelf.put(policy_id, encoded, self._folder):
            return mcap.Metadata(schema.SHELVED, {"id": policy_id})
        return attachment(policy_id, encoded, at)


def attachment(policy_id: str, encoded: bytes, time: int = 0) -> mcap.Attachment:
    name = policy_id + schema.POLICY_SUFFIX
    return mcap.Attachment(0, time, name, "application/vnd.msgpack", encoded)


def save(
    path: Path, rig: Rig, ticks: Iterable[Tick], policies: Mapping[str, bytes], **about: str
) -> None:
    """Write a whole recording. It drops nothing, so it suits a loop that keeps no real time."""
    remaining = iter(ticks)
    with closing(Writer(path, rig, {"plant": "simulated", **about}, time.time())) as writer:
        while batch := list(itertools.islice(remaining, BATCH)):
            writer.write(batch, policies)


def _channels(tick: Tick) -> list[Entry]:
    example = tick.values()
    entries: list[Entry] = []
    for number, topic, name, model in (
        (_TICKS, schema.TICKS, "cartpole.Tick", Tick),
        (_EVENTS, schema.EVENTS, "cartpole.Event", schema.EventMessage),
    ):
        entries.append(mcap.Schema(number, schema.json_schema(model, example), "jsonschema", name))
        entries.append(mcap.Channel(number, topic, "json", {}, number))
    return entries
