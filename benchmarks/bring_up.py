"""Calibrate, home and balance rigs drawn at random, through the emulated firmware in lockstep."""

import argparse
import math
import random
import tempfile
from pathlib import Path

import policies
from controller.loop.modes import Mode
from controller.plants.serial.limits import edge_rate
from harness.driving import bench_of, calibrated, cart_on, sketch, wired
from sim.feasibility import hindrances
from sim.rig import Rig


def random_rig(rng: random.Random) -> Rig:
    """From a toy to a laboratory rig, in any wiring, as long as it can be balanced."""

    def between(low: float, high: float) -> float:
        return float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.3g}")

    while True:
        mass, com = between(0.15, 3), between(0.12, 0.6)
        pole, force = mass * between(0.04, 0.5), mass * between(6, 50)
        inertia = pole * com**2 * rng.uniform(1, 1.5)
        rig = wired(
            backward=[part for part in ("motor", "cart", "pole") if rng.random() < 0.5],
            cart__mass=mass,
            cart__drag=force / between(0.5, 5),
            cart__friction=force * rng.choice((0, between(0.01, 0.3), between(0.01, 0.3))),
            cart__travel=between(0.4, 2),
            pole__mass=pole,
            pole__com=com,
            pole__inertia=inertia,
            pole__damping=inertia * rng.choice((0, between(0.01, 0.5), between(0.01, 0.5))),
            motor__max_force=force,
            encoders__counts_per_metre=between(2000, 80_000),
            encoders__counts_per_turn=rng.choice((1024, 1440, 2400, 4000, 8192)),
            loop__period=rng.choice((0.02, 0.02, 0.01, 0.025)),
            board__driver=rng.choice(("pwm-dir", "two-input")),
            board__max_duty=rng.choice((1.0, 1.0, 0.75, 0.5)),
            board__switches=rng.choice(("both", "both", "none", "left", "right")),
        )
        if edge_rate(rig) < 95_000 and not hindrances(rig):
            return rig


def bring_up(seed: int, folder: Path) -> dict[str, float]:
    rng = random.Random(seed)
    true, path = random_rig(rng), folder / f"{seed}.toml"
    path.write_text(sketch(true))
    x = true.cart.travel * rng.choice((0, -0.5, 0.5, rng.uniform(-0.5, 0.5)))
    with bench_of(true, folder, x, swing=rng.choice((0, 0, 20))) as bench:
        rig = calibrated(bench, path).rig
        assert rig.encoders and true.encoders
        figures = {
            "calibration, s": bench.time,
            "hardest blow, m/s": bench.machine.world.impact,
            "scale error, %": 100
            * abs(rig.encoders.counts_per_metre / true.encoders.counts_per_metre - 1),
            "force error, %": 100 * abs(rig.motor.max_force / true.motor.max_force - 1),
            "length error, %": 100 * abs(rig.pole.length / true.pole.length - 1),
        }
    with bench_of(true, folder, x, swing=20) as bench, cart_on(bench, rig) as cart:
        start = bench.time
        assert cart.home() == "homed", cart.loop.run.outcome
        figures["homing, s"] = bench.time - start
        error = abs(cart.loop.senses.sample.reading.theta) - abs(cart.machine.world.state.theta)
        figures["zero error, °"] = math.degrees(abs(error))
        cart.start(policies.train("lqr", rig, seed=0))
        cart.finish(Mode.RUNNING, seconds=20)
        assert cart.loop.mode is Mode.RUNNING, cart.loop.run.outcome
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=40)
    parser.add_argument("--first", type=int, default=0, help="the first rig's seed")
    options, done = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.first, options.first + options.rigs):
            try:
                done.append(bring_up(seed, Path(folder)))
            except (AssertionError, RuntimeError, ValueError) as failure:
                print(f"rig {seed}: {failure}", flush=True)
    print(f"{len(done)} of {options.rigs} rigs calibrated, homed and balanced for 20 s")
    for name in done[0] if done else ():
        values = sorted(figures[name] for figures in done)
        print(f"{name:20} median {values[len(values) // 2]:6.2f}  worst {values[-1]:6.2f}")


if __name__ == "__main__":
    main()
