"""Section 3 of Kim's report: Q-learning in a table, by force, exploration and discretisation.

The report gives one run for each setting. We ask whether that run is one that our seeds could have
given, and whether the trends that it reads from such runs are there among the seeds.

Where the report leaves something open, this is our reading:

- Starts are uniform in ±2.4 m and ±12°, since its range of x from 0.6 to 2.4 m rules out a start
  near the centre. The speeds have no bounds, so we take their middle bins, ±0.5 m/s and ±50°/s.
- A step is one explicit Euler step of 0.02 s.
- The table starts at zero, a tie goes to the push toward −x, and an edge belongs to the bin above.
- The first balance counts as an episode, and learning goes on during it. We give up after 30,000.
- Its ranges of θ and x are the extremes of that episode. We compare their widths.
- Figure 2 has a fourth force, which we take as 20 N with the settings of 10 N.
- Table 6's first row repeats the ranges of table 5's, probably by a slip. We judge it as printed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu

from policies.algorithms import q_learning
from policies.algorithms.learner import Checkpoint, Job
from policies.rollout import Conditions, roll_out
from policies.studies.figures import boxes
from policies.studies.runs import Result
from policies.studies.study import Arm, Axes, Claim, Data, Figure, Study, quartiles
from policies.studies.waits import WAIT, balancing, waits_of
from sim.dynamics import Floats
from sim.tasks import TIME, task_of

SIGNAL_STEPS = 100  # of the control signal, for figure 2
FRESH_EPISODES = 64
ENOUGH_SEEDS = 5  # with fewer there is no verdict
OF_BALANCE = ("theta_min_deg", "theta_max_deg", "x_min", "x_max", "switches_per_s", "fresh_success")

Range = tuple[float, float]


class Row(NamedTuple):
    """A line of one of the report's tables."""

    table: int
    arm: str
    theta: Range  # degrees
    x: Range  # m
    episodes: int


def measure(job: Job[q_learning.Settings]) -> Result:
    *_, last = q_learning.learn(job)
    result: Result = {"best_steps": last.stats["longest"]}  # each episode is an iteration
    if "trace" not in last.details:
        return result | dict.fromkeys((WAIT, *OF_BALANCE), np.nan) | {"u": [np.nan]}
    x, _, theta, _, u = last.details["trace"].T
    switches = np.count_nonzero(np.diff(u)) / (len(u) * job.rig.loop.period)
    ranges = *np.degrees([theta.min(), theta.max()]), x.min(), x.max()
    numbers = map(float, (*ranges, switches, _fresh_success(job, last)))
    return (
        result
        | {WAIT: last.stats["episodes"], "u": u[-SIGNAL_STEPS:].tolist()}
        | dict(zip(OF_BALANCE, numbers, strict=True))
    )


def _fresh_success(job: Job[q_learning.Settings], table: Checkpoint) -> float:
    """The share of `balance` episodes that the table manages once it has stopped learning."""
    rule, task = table.features.rule(table.weights), task_of("balance", job.rig)
    bare = Conditions(braking_zone=False)
    outcomes = roll_out(rule, job.rig, task, bare, FRESH_EPISODES, job.seed, threads=1)
    return float(np.mean(outcomes["ending"] == TIME))


def _arm(force: float, alpha: float, epsilon: float, detail: str) -> Arm:
    settings = {"alpha": alpha, "epsilon": epsilon, "features": f"{detail}-bins"}
    return Arm("q-learning", "kim", settings, {"motor.max_force": force})


def likely(published: float, ours: Floats) -> bool | None:
    """Whether a single run's figure lies within the middle nine tenths of the seeds'."""
    ours = ours[~np.isnan(ours)]
    if len(ours) < ENOUGH_SEEDS:
        return None
    low, high = np.percentile(ours, [5, 95], method="nearest")
    return bool(low <= published <= high)


def smaller(these: Floats, those: Floats) -> bool | None:
    """Whether `these` tend to be smaller, by a one-sided Mann–Whitney test at the 5% level."""
    these, those = these[~np.isnan(these)], those[~np.isnan(those)]
    if min(len(these), len(those)) < ENOUGH_SEEDS:
        return None
    return bool(mannwhitneyu(these, those, alternative="less").pvalue < 0.05)


def _rows(data: Data, *rows: Row) -> Iterator[Claim]:
    """Each line's episodes, and the widths of its two ranges."""
    for row in rows:
        arm, source = data[row.arm], f"table {row.table}, {row.arm}"
        verdict = likely(row.episodes, waits_of(arm))
        yield Claim(source, f"balances after {row.episodes:,} episodes", balancing(arm), verdict)
        for name, unit, digits, (low, high), widths in (
            ("θ", "°", 1, row.theta, arm["theta_max_deg"] - arm["theta_min_deg"]),
            ("x", " m", 2, row.x, arm["x_max"] - arm["x_min"]),
        ):
            published = f"{name} from {low:g} to {high:g}, a range of {high - low:.{digits}f}{unit}"
            yield Claim(source, published, quartiles(widths, digits), likely(high - low, widths))


def _sooner(data: Data, published: str, quick: str, slow: str) -> Claim:
    ours = "; ".join(f"{arm}: {balancing(data[arm])}" for arm in (quick, slow))
    return Claim("section 3", published, ours, smaller(waits_of(data[quick]), waits_of(data[slow])))


def _on_force(data: Data) -> Iterator[Claim]:
    yield from _rows(
        data,
        Row(3, "10 N", (-9.7, 9.6), (0.6, 2.4), 1151),
        Row(3, "15 N", (-8.6, 9.6), (-1.0, 1.5), 852),
        Row(3, "30 N", (-6.1, 5.6), (-0.86, 0.76), 333),
        Row(4, "10 N", (-11, 10), (-1.5, 2.4), 420),
        Row(4, "15 N", (-2.9, 2.9), (-1, 1), 380),
        Row(4, "30 N", (-3, 6.3), (-0.1, 0.6), 24),
    )
    yield _sooner(data, "a greater force needs fewer episodes", "30 N", "10 N")
    switches = {name: arm["switches_per_s"] for name, arm in data.items()}
    yield Claim(
        "figure 2",
        "a greater force changes direction more often",
        "a second: " + "; ".join(f"{name}: {quartiles(s)}" for name, s in switches.items()),
        smaller(switches["10 N"], switches["30 N"]),
    )
    fresh = 100 * np.concatenate([arm["fresh_success"] for arm in data.values()])
    yield Claim(
        "section 2",
        "the table that balances once is a successful policy",
        f"frozen, it succeeds in {quartiles(fresh)}% of fresh episodes",
        bool(np.nanmedian(fresh) >= 90) if np.isfinite(fresh).sum() >= ENOUGH_SEEDS else None,
    )


def _on_epsilon(data: Data) -> Iterator[Claim]:
    yield from _rows(
        data,
        Row(5, "ε=1e-3", (-8.4, 10.5), (-1.9, 0.54), 10844),
        Row(5, "ε=1e-6", (-11.6, 8.6), (-0.20, 1.2), 1177),
        Row(5, "ε=1e-9", (-4.0, 4.0), (0.044, 0.66), 559),
        Row(5, "ε=1e-12", (-8.1, 7.2), (0.47, 0.99), 3147),
    )
    yield _sooner(data, "less exploration needs fewer episodes", "ε=1e-9", "ε=1e-3")
    yield _sooner(data, "below ε = 1e-9 it needs more again", "ε=1e-9", "ε=1e-12")


def _on_bins(data: Data) -> Iterator[Claim]:
    yield from _rows(
        data,
        Row(6, "low", (-8.4, 10.5), (-1.9, 0.54), 1262),
        Row(6, "high", (-6.1, 4.0), (-0.70, 0.85), 17168),
    )
    yield _sooner(data, "more bins need more episodes", "low", "high")


def _draw_signals(axes: Axes, data: Data) -> None:
    """Figure 2: how the balanced episode ends, for each arm's first seed to have one."""
    for place, arm in enumerate(data.values()):
        for u in arm["u"][np.isfinite(arm[WAIT])][:1]:
            axes.step(np.arange(len(u)), place + 0.3 * u, where="post")
    axes.set_yticks(range(len(data)), list(data))
    axes.set(xlabel="the last steps of the balanced episode", ylabel="force, left or right")


def _ranges(name: str, low: str, high: str, label: str) -> Figure:
    def draw(axes: Axes, data: Data) -> None:
        for place, arm in enumerate(data.values()):
            seeds = place + np.linspace(-0.35, 0.35, len(arm[low]))
            axes.vlines(seeds, arm[low], arm[high], color=f"C{place}")
        axes.set_xticks(range(len(data)), list(data))
        axes.set(ylabel=label, xlabel="a line for each seed's balanced episode")

    return Figure(name, draw)


_FIGURES = (
    boxes(WAIT, "episodes to the first full balance", log=True),
    _ranges("angle_range", "theta_min_deg", "theta_max_deg", "θ (degrees)"),
    _ranges("position_range", "x_min", "x_max", "x (m)"),
)

STUDIES = {
    "q-force": Study(
        "Kim's tables 3 and 4 and figure 2: tabular Q-learning with forces from 10 to 30 N",
        "kim",
        {
            "10 N": _arm(10, 0.5, 1e-4, "low"),
            "15 N": _arm(15, 0.6, 1e-4, "high"),
            "20 N": _arm(20, 0.5, 1e-4, "low"),  # figure 2 has a fourth force, which is not named
            "30 N": _arm(30, 0.4, 1e-4, "low"),
        },
        (*_FIGURES, Figure("control_signals", _draw_signals)),
        _on_force,
        measure,
    ),
    "q-epsilon": Study(
        "Kim's table 5: how much tabular Q-learning should explore",
        "kim",
        {f"ε=1e-{power}": _arm(15, 0.6, 10.0**-power, "low") for power in (3, 6, 9, 12)},
        _FIGURES,
        _on_epsilon,
        measure,
    ),
    "q-bins": Study(
        "Kim's table 6: six bins for the angle, against twelve",
        "kim",
        {detail: _arm(15, 0.1, 1e-9, detail) for detail in ("low", "high")},
        _FIGURES,
        _on_bins,
        measure,
    ),
}
