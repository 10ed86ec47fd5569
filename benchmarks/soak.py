"""Abuse emulated rigs: a simulated day in lockstep, then twelve minutes with the real service.

The time is shared among a DC rig, a stepper, and a DC rig with a hobby build's flaws. Each gets
pushes, moves, deploys and link noise; in real time, also clients that come and go. Most pushes are
ones that a policy must survive. A few knock the pole down, and only those may end a run.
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
from typing import NamedTuple

import msgpack
import psutil
import zmq
from joblib import Parallel, delayed

import policies
from controller import Client, Refused, host
from controller.loop.modes import Mode
from controller.loop.pilots.policy import Deployed
from controller.loop.pilots.target import Target
from controller.recording.reader import Recording
from controller.recording.recorder import Recorder
from controller.recording.replay import replay
from firmware_bridge.emulator import realtime
from harness.driving import bench_of, calibrated, cart_on, sketch, wired
from harness.running import Service, eventually
from sim.flaws import Flaws, parse_flaws
from sim.rig import Rig
from sim.rig_file import format_rig, load_rig

MACHINES = {"dc": ("pendule-pi", []), "stepper": ("nema17", []), "hobby": ("pendule-pi", ["hobby"])}
NOISE = 0.01
GENTLE, HARD = 0.25, 4.0
EXPLAINED = 3.0  # s after a hard push
GROWTH = 10e6  # bytes that a process may gain over the second half


class Machine(NamedTuple):
    name: str
    true_rig: Rig
    flaws: Flaws
    rig: Rig  # as its owner knows it
    pair: list[policies.Policy]

    def bench(self, folder):
        return bench_of(self.true_rig, folder, flaws=self.flaws)

    def any_target(self, rng):
        return rng.uniform(-0.5, 0.5) * Target(self.rig).reach


def machine_of(name):
    """One with flaws is calibrated first, as it would be."""
    rig = true_rig = wired(MACHINES[name][0])
    flaws = parse_flaws(MACHINES[name][1])
    if MACHINES[name][1]:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "rig.toml").write_text(sketch(true_rig), encoding="utf-8")
            with bench_of(true_rig, Path(folder), flaws=flaws) as bench:
                calibrated(bench, path)
            rig = load_rig(path)
    pair = [policies.train(algorithm, rig) for algorithm in ("lspi", "q-learning")]
    return Machine(name, true_rig, flaws, rig, pair)


class Pusher:
    """Takes the place of the bench's recorder of truth, so that it is called each period."""

    def __init__(self, bench, knock_down_every, knocked, clock):
        self.bench, self.every, self.knocked, self.clock = bench, knock_down_every, knocked, clock
        self.rng, self.due = random.Random(0), 0.0
        bench.set_noise(NOISE)
        bench.record = self

    def __call__(self, _):
        world = self.bench.machine.world
        if world.grip or abs(world.state.theta) > 0.2:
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
            driven = (tick.sample.raw for tick in Recording(file).ticks() if tick.mode.drives)
            silence = max((raw.get("silence", 0) for raw in driven), default=0)
            self.counts["longest silence"] = max(self.counts["longest silence"], silence)
            if result["mismatches"]:
                self.problems.append(f"{file.name}: {result['first_mismatch']}")
        if not self.counts["ticks replayed"]:
            self.problems.append("nothing was recorded")
        print(
            f"{title}: {dict(self.counts)}",
            *self.problems or ["no problem"],
            sep="\n  ",
            flush=True,
        )
        return not self.problems


def in_lockstep(hours, folder, machine):
    audit, rng = Audit(multiprocessing.RawValue("d", -EXPLAINED)), random.Random(1)
    with (
        machine.bench(folder) as bench,
        cart_on(bench, machine.rig) as cart,
        closing(Recorder(folder, machine.rig, "serial")) as recorder,
    ):
        Pusher(bench, 1800, audit.knocked, lambda: bench.time)
        orders, loop = cart.orders, cart.loop
        for n in range(round(hours * 3600 / machine.rig.loop.period)):
            if n == 0 or rng.random() < 1 / 3000:
                policy = rng.choice(machine.pair)
                recorder.add_policy(policy.id, policy.encoded)
                orders.deploy(Deployed(policy.id, policy.algorithm, policy.task, policy.rule))
                audit.counts["deploys"] += 1
            if loop.mode is Mode.FAULT:
                orders.reset()
            elif loop.mode is Mode.IDLE:
                orders.start() if cart.plant.homed else orders.home()
            elif loop.mode is Mode.RUNNING and rng.random() < 1 / 3000:
                with suppress(Refused):  # while the pole is down
                    orders.move(machine.any_target(rng))
                    audit.counts["moves"] += 1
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
    return audit.close(f"{machine.name}, {hours:g} h in lockstep", folder)


def emulate(machine, folder, knocked):
    bench = machine.bench(folder)
    with realtime.powered(bench, None):
        Pusher(bench, 150, knocked, time.monotonic)
        host.ask_for_real_time(host.PRIORITY - 1)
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


def in_real_time(minutes, folder, machine):
    spawning = multiprocessing.get_context("spawn")
    audit, rng = Audit(spawning.RawValue("d", 0.0)), random.Random(2)
    emulator = spawning.Process(target=emulate, args=(machine, folder, audit.knocked), daemon=True)
    emulator.start()
    (file := folder / "rig.toml").write_text(format_rig(machine.rig), encoding="utf-8")
    eventually((folder / "board").exists)
    with Service(folder, "--rig", file, "--port", folder / "board") as service:
        client, end, running = service.client, time.monotonic() + 60 * minutes, False
        for policy in machine.pair:  # each kind's rehearsal is compiled once, which is no leak
            client.deploy(policy)
        while time.monotonic() < end:
            if not Mode((status := client.status())["mode"]).busy:
                if running:
                    audit.run_ended(time.monotonic(), status["outcome"])
                if not client.reset()["homed"]:
                    client.home()
                running = bool(client.start())
            if rng.random() < 0.02:
                with suppress(Refused):
                    audit.counts["deploys"] += client.deploy(rng.choice(machine.pair))["ok"]
            if rng.random() < 0.01:
                with suppress(Refused):
                    audit.counts["moves"] += client.move(machine.any_target(rng))["ok"]
            visit(service.address, rng)
            audit.counts["clients"] += 1
            audit.weigh(psutil.Process(service.process.pid), service.loop_process)
            time.sleep(0.1)
        audit.counts["ticks missed"] = status["timing"]["missed"]
    emulator.terminate()
    emulator.join()
    return audit.close(f"{machine.name}, {minutes:g} min in real time", service.recordings)


def soak(way, length, machine):
    with tempfile.TemporaryDirectory() as folder:
        return way(length, Path(folder), machine) if length else True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=8, help="in lockstep, for each machine")
    parser.add_argument("--minutes", type=float, default=4, help="in real time, for each")
    parser.add_argument("--machines", nargs="+", choices=MACHINES, default=list(MACHINES))
    options = parser.parse_args()
    machines = [machine_of(name) for name in options.machines]
    passed = Parallel(len(machines))(delayed(soak)(in_lockstep, options.hours, m) for m in machines)
    passed += [soak(in_real_time, options.minutes, machine) for machine in machines]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
