"""The learned swing-up beside the energy-pumping baseline, on shipped rigs and on random ones."""

import time
from typing import Annotated

import numpy as np
import typer

import policies
from benchmarks.robustness import SPREAD, plausible_rigs
from policies.algorithms.learner import parse_settings
from policies.evaluation import summarise
from policies.policy import Evaluation
from policies.rollout import Conditions, roll_out
from sim import Rig, load_rig
from sim.scales import scales_of
from sim.starts import Box
from sim.tasks import task_of

HEADING = (
    f"{'rig':14}{'policy':14}{'CPU-s':>6}{'up':>6}{'ends':>6}{'RMS °':>7}{'rise s':>8}"
    f"{'alone: up':>11}{'ends':>6}{'knocked: up':>13}{'ends':>6}"
)


def unguarded(policy: policies.Policy, episodes: int, knocked: bool) -> Evaluation:
    """`act` alone on the exact state. A knock is up to the speed of a fall from top to bottom."""
    rig = policy.rig.changed({"encoders": None, "loop.delay": 0})
    task = task_of("swing-up", rig)
    task = task._replace(steps=2 * task.up_by)
    if knocked:
        blow = task.starts.sizes._replace(theta_dot=2 * scales_of(rig).omega)
        task = task._replace(starts=Box(blow))
    outcomes = roll_out(policy.rule, rig, task, Conditions(SPREAD, braking_zone=False), episodes, 0)
    return summarise(outcomes, task, rig.loop.period)


def row(algorithm: str, rig: Rig, seed: int, settings: dict[str, str], episodes: int) -> str:
    began = time.process_time()
    policy = policies.train(algorithm, rig, task="swing-up", seed=seed, settings=settings)
    training = time.process_time() - began
    full = policies.evaluate(policy, episodes=episodes, spread=SPREAD)
    alone, knocked = (unguarded(policy, episodes, knocked) for knocked in (False, True))
    name = algorithm if algorithm == "lqr" else f"{algorithm} {seed}"
    return (
        f"{rig.name:14}{name:14}{training:6.1f}{full.successes:6}{full.endings['out_of_track']:6}"
        f"{full.rms_angle_deg or np.nan:7.2f}{full.median_rise_s or np.nan:8.2f}"
        f"{alone.successes:11}{alone.endings['out_of_track']:6}"
        f"{knocked.successes:13}{knocked.endings['out_of_track']:6}"
    )


def main(
    names: Annotated[list[str] | None, typer.Argument(help="shipped rigs or rig files")] = None,
    seeds: int = 5,
    rigs: Annotated[int, typer.Option(help="use so many random rigs instead")] = 0,
    episodes: int = 1000,
    pairs: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    drawn = zip(range(rigs), plausible_rigs(), strict=False)
    chosen = [rig.changed({"name": f"random {number}"}) for number, rig in drawn]
    print(f"Of {episodes} episodes with a spread of {SPREAD}; 'ends' reached an end of the track")
    print(HEADING)
    for rig in chosen or map(load_rig, names or ("pendule-pi", "quanser-ip02")):
        print(row("lqr", rig, 0, {}, episodes), flush=True)
        for seed in range(seeds):
            print(row("q-learning", rig, seed, parse_settings(pairs or []), episodes), flush=True)


if __name__ == "__main__":
    typer.run(main)
