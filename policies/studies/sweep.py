"""A grid of settings, each trained with several seeds, and ranked."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from policies import training
from policies.algorithms.learner import Job, learner_of, make_job, parse_settings
from policies.evaluation import FRESH_SEED, evaluate
from policies.studies import runs
from policies.studies.ranking import Interval, mean_of, places, share_of
from policies.studies.runs import Result, StudyRun, Workers
from policies.studies.tables import write_csv
from sim import Rig, feasibility
from sim.files.outputs import Kind, check_output, headings_of
from sim.tasks import task_of

EPISODES = 500
SPREAD = 0.15
PUSH = 0.5  # hard enough that good policies differ
MEASURES = {"success": 1, "mean_steps": 1, "rms_angle_deg": -1}  # by importance; -1: less is better
_TABLE = Kind(
    "a table written by `cartpole sweep`", (".csv",), lambda old: {*MEASURES} <= {*headings_of(old)}
)


def parse_grid(algorithm: str, pairs: Sequence[str]) -> dict[str, list[str]]:
    """The values typed as `key=a,b,c`. A key that is repeated gains more values."""
    kind, grid = learner_of(algorithm).settings, dict[str, list[str]]()
    for pair in pairs:
        ((key, typed),) = parse_settings([pair]).items()
        values = [typed] if kind.is_listed(key) else [part.strip() for part in typed.split(",")]
        grid[key] = list(dict.fromkeys([*grid.get(key, []), *values]))
    return grid


def sweep(
    algorithm: str,
    rig: Rig,
    grid: Mapping[str, Sequence[object]],
    folder: Path,
    *,
    seeds: int = 5,
    task: str = "balance",
    preset: str | None = None,
    workers: Workers = Workers(),  # noqa: B008 (it is frozen)
    progress: Callable[[int, int], object] = lambda *_: None,
) -> list[dict[str, Any]]:
    """Every point of the grid, the best first. Writes the ranking and each run's score as CSV."""
    runs.check_count(seeds * math.prod(map(len, grid.values())))
    feasibility.require(rig)
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    jobs = [
        make_job(algorithm, rig, task=task, seed=seed, preset=preset, settings=point)
        for point in points
        for seed in range(seeds)
    ]
    if folder.is_dir():
        check_output(folder / "sweep.csv", _TABLE)
        check_output(folder / "sweep-seeds.csv", _TABLE)
    results = runs.run_all([StudyRun(score, job) for job in jobs], folder, workers, progress)
    scores = [results[first : first + seeds] for first in range(0, len(results), seeds)]
    ranking = _ranking(points, scores, longest=task_of(task, rig).steps)
    write_csv(
        folder / "sweep-seeds.csv",
        [
            {**point, "seed": seed, **result}
            for point, group in zip(points, scores, strict=True)
            for seed, result in enumerate(group)
        ],
    )
    write_csv(folder / "sweep.csv", [_flat(row) for row in ranking])
    return ranking


def score(job: Job[Any]) -> Result:
    """Train as `train` does, and judge the policy in rough episodes.

    Each seed has episodes of its own, so that the scatter over the seeds includes their luck.
    """
    try:
        policy = training.run(job)
    except RuntimeError:  # it diverged, which is a result like any other
        return {"policy": None, "success": 0.0, "mean_steps": 0.0, "rms_angle_deg": None}
    result = evaluate(
        policy, episodes=EPISODES, seed=FRESH_SEED + job.seed, spread=SPREAD, push=PUSH
    )
    return {
        "policy": policy.id,
        "success": result.success_rate,
        "mean_steps": result.mean_steps,
        "rms_angle_deg": result.rms_angle_deg,
    }


def _ranking(
    points: list[dict[str, object]], scores: list[list[Result]], longest: int
) -> list[dict[str, Any]]:
    estimates = [_estimates(results, longest) for results in scores]
    rows = []
    for index, best, worst in places(estimates, signs=list(MEASURES.values())):
        row = {"rank": best, "worst_rank": worst, "tied": best != worst, "settings": points[index]}
        for name, (mean, low, high) in zip(MEASURES, estimates[index], strict=True):
            row |= {name: mean, f"{name}_low": low, f"{name}_high": high}
        rows.append(row | {"worst_success": min(result["success"] for result in scores[index])})
    return rows


def _estimates(results: list[Result], longest: int) -> tuple[Interval, ...]:
    """Of each of the MEASURES, over the seeds."""
    success, steps, angles = (
        [r[name] for r in results if r[name] is not None] for name in MEASURES
    )
    return share_of(success, EPISODES), mean_of(steps, most=longest), mean_of(angles)


def _flat(row: dict[str, Any]) -> dict[str, object]:
    scores = {name: value for name, value in row.items() if name != "settings"}
    return {"rank": row["rank"], **row["settings"], **scores}
