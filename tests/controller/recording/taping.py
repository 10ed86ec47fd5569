"""Runs of the real loop in pretended time, and ways to alter their recordings."""

import json

from mcap.reader import make_reader
from mcap.writer import Writer as LibraryWriter

from controller.loop.clock import InstantClock
from controller.loop.loop import Loop
from controller.loop.pilots.policy import Deployed
from controller.plants.simulated import SimulatedPlant
from controller.recording.writer import save
from harness.operating import Operator
from sim.world import World


class Tape(Operator):
    """Keeps every tick."""

    def __init__(self, rig, loop=None):
        self.rig, self.clock, self.ticks, self.files = rig, InstantClock(), [], {}
        super().__init__(loop or Loop(SimulatedPlant(World(rig), self.clock), rig, self.clock))

    def give(self, policy, name="a policy"):
        self.files[policy.id] = policy.encoded
        self.deploy(Deployed(policy.id, name, policy.task, policy.rule))

    def run(self, count):
        self.ticks += [self.tick() for _ in range(count)]
        return self.ticks[-count:]

    def until(self, mode):
        for _ in range(6000):
            if self.run(1)[0].mode == mode:
                return
        raise AssertionError(f"never {mode}: {self.loop.run.outcome}")

    def save(self, path, plant="simulated"):
        save(path, self.rig, self.ticks, self.files, plant=plant)
        return path


def swapping(tape, first, second, **start):
    """Idle, the lifting of the pole, a policy, another policy, and a stop."""
    tape.run(5)
    tape.give(first, "first")
    tape.start(**start)
    tape.until("running")
    tape.run(100)
    tape.give(second, "second")
    tape.run(100)
    tape.stop()
    tape.run(5)
    return tape


def library_ticks(path):
    """The ticks as the mcap library reads them, with its checksums, in strict JSON."""

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    with path.open("rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages("/tick")
        return [json.loads(message.data, parse_constant=refuse) for _, _, message in messages]


def rewritten(source, target, tick=lambda values: values, about=None, attachments=True):
    """A copy by the library's own writer, in its own layout. A tick turned to None is left out."""
    with source.open("rb") as file:
        reader, writer = make_reader(file), LibraryWriter(str(target))
        writer.start()
        channel = writer.register_channel("/tick", "json", 0)
        for _, _, message in reader.iter_messages("/tick"):
            if values := tick(json.loads(message.data)):
                writer.add_message(channel, message.log_time, json.dumps(values).encode(), 0)
        for record in reader.iter_metadata():
            writer.add_metadata(record.name, record.metadata | (about or {}))
        for record in reader.iter_attachments() if attachments else ():
            writer.add_attachment(0, record.log_time, record.name, record.media_type, record.data)
        writer.finish()
    return target
