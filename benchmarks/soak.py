"""Abuse the emulated rig: a simulated day in lockstep, then ten minutes with the real service.

Both get pushes, deploys and link noise; the second also gets clients that come and go. Most pushes
are ones that a policy must survive. A few knock the pole down, and only those may end a run.
"""

import argparse
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import msgpack
import psutil
import zmq

import policies
from controller import Client, Refused, host
from controller.loop.modes import Mode
from controller.loop.pilots.policy import Deployed
from controller.recording.reader import Recording
from controller.recording.recorder import Recorder
from controller.recording.replay import replay
from firmware_bridge.emulator import realtime
from harness.driving import bench_of, cart_on, wired
from harness.running import Service, eventually
from sim.rig_file import format_rig

RIG = wired("pendule-pi")
NOISE = 0.01
GENTLE, HARD = 0.25, 4.0
EXPLAINED = 3.0  # s after a hard push
GROWTH = 10e6  # bytes that a process may gain over the second half


class Pusher:
    """Takes the place of the bench's recorder of truth, so that it is called each period."""

    def __init__(self, bench, knock_down_every, knocked, clock):
        self.bench, self.every, self.knocked, self.clock = bench, knock_down_every, knocked, clock
        self.rng, self.due = random.Random(0), 0.0
        bench.set_noise(NOISE)
        bench.record = self

    def __call__(self, _):
        world = self.bench.machine.world
        if world.held or abs(world.state.theta) > 0.2:
            self.due = self.bench.time + 5
        elif self.bench.time > self.due:
            self.due = self.bench.time + self.rng.uniform(3, 7)
            hard = self.rng.random() < 5 / self.every
            if hard:
                self.knocked.value = self.clock()
            size = HARD if hard else self.rng.uniform(0, GENTLE)
            world.push(self.rng.choice((-1, 1)) * size)


class Audit:
    def __init__(self, knocked):
        self.knocked, self.counts, self.problems, self.usage = knocked, Counter(), [], []

    def run_ended(self, now, outcome):
        self.counts["knock-downs"] += 1
        if now - self.knocked.value > EXPLAINED:
            self.problems.append(f"no push explains this: {outcome}")

    def weigh(self, *processes):
        self.usage.append([(p.memory_info().rss, p.num_fds()) for p in processes])

    def close(self, title, folder):
        for half, end in zip(self.usage[len(self.usage) // 2], self.usage[-1], strict=True):
            print(
                f"  {half[0] / 1e6:.1f} → {end[0] / 1e6:.1f} MB, {half[1]} → {end[1]} descriptors"
            )
            if end[0] - half[0] > GROWTH or end[1] > half[1] + 3:
                self.problems.append("a process grew over the second half")
        for file in sorted(folder.glob("*.mcap")):
            result = replay(Recording(file))
            self.counts["ticks replayed"] += result["ticks"]
            if result["mismatches"]:
                self.problems.append(f"{file.name}: {result['first_mismatch']}")
        if not self.counts["ticks replayed"]:
            self.problems.append("nothing was recorded")
        print(f"{title}: {dict(self.counts)}", *self.problems or ["no problem"], sep="\n  ")
        return not self.problems


def in_lockstep(hours, folder, pair):
    audit, rng = Audit(multiprocessing.RawValue("d", -EXPLAINED)), random.Random(1)
    with (
        bench_of(RIG, folder) as bench,
        cart_on(bench, RIG) as cart,
        closing(Recorder(folder, RIG, "serial")) as recorder,
    ):
        Pusher(bench, 1800, audit.knocked, lambda: bench.time)
        orders, loop = cart.orders, cart.loop
        for n in range(round(hours * 3600 / RIG.loop.period)):
            if n == 0 or rng.random() < 1 / 3000:
                policy = rng.choice(pair)
                recorder.add_policy(policy.id, policy.encoded)
                orders.deploy(Deployed(policy.id, policy.algorithm, policy.task, policy.rule))
                audit.counts["deploys"] += 1
            if loop.mode is Mode.FAULT:
                orders.reset()
            elif loop.mode is Mode.IDLE:
                orders.start() if cart.plant.homed else orders.home()
            before = loop.mode
            recorder.add_tick(orders.tick())
            if before.busy and not loop.mode.busy and not loop.run.succeeded:
                audit.run_ended(bench.time, loop.run.outcome)
            if n % 1000 == 0:
                recorder.flush()
            if n % 10_000 == 0:
                audit.weigh(psutil.Process())
            if n % 180_000 == 0:
                print(f"{bench.time / 3600:.0f} h", *audit.problems[-3:], file=sys.stderr)
        audit.counts["frames damaged"] = (bench.to_board.damaged + bench.to_host.damaged).total()
    return audit.close(f"{hours:g} h in lockstep", folder)


def emulate(folder, knocked):
    bench = bench_of(RIG, folder)
    with realtime.powered(bench, None):
        Pusher(bench, 150, knocked, time.monotonic)
        host.ask_for_real_time()
        realtime.run(bench, [], float("inf"))


def visit(address, rng):
    """A client that asks, subscribes, or sends rubbish and leaves without its answer."""
    with Client(address, timeout=10) as client, zmq.Context() as context:
        client.status()
        with client.ticks() as telemetry:
            telemetry.next()
        with context.socket(zmq.DEALER) as rude:
            rude.linger = 100
            rude.connect(address)
            rude.send_multipart(
                [b"", rng.choice((rng.randbytes(50), msgpack.packb({"op": "rig"})))]
            )


def in_real_time(minutes, folder, pair):
    spawning = multiprocessing.get_context("spawn")
    audit, rng = Audit(spawning.RawValue("d", 0.0)), random.Random(2)
    emulator = spawning.Process(target=emulate, args=(folder, audit.knocked), daemon=True)
    emulator.start()
    (file := folder / "rig.toml").write_text(format_rig(RIG), encoding="utf-8")
    eventually((folder / "board").exists)
    with Service(folder, "--rig", file, "--port", folder / "board") as service:
        client, end, running = service.client, time.monotonic() + 60 * minutes, False
        client.deploy(pair[0])
        while time.monotonic() < end:
            if not Mode((status := client.status())["mode"]).busy:
                if running:
                    audit.run_ended(time.monotonic(), status["outcome"])
                if not client.reset()["homed"]:
                    client.home()
                running = bool(client.start())
            if rng.random() < 0.02:
                with suppress(Refused):
                    audit.counts["deploys"] += client.deploy(rng.choice(pair))["ok"]
            visit(service.address, rng)
            audit.counts["clients"] += 1
            audit.weigh(psutil.Process(service.process.pid), service.loop_process)
            time.sleep(0.1)
        audit.counts["ticks missed"] = status["timing"]["missed"]
    emulator.terminate()
    emulator.join()
    return audit.close(f"{minutes:g} min in real time", service.recordings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=24, help="in lockstep")
    parser.add_argument("--minutes", type=float, default=10, help="in real time")
    options = parser.parse_args()
    pair, passed = [policies.train(name, RIG) for name in ("lspi", "q-learning")], True
    for soak, length in ((in_lockstep, options.hours), (in_real_time, options.minutes)):
        if length:
            with tempfile.TemporaryDirectory() as folder:
                passed &= soak(length, Path(folder), pair)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
