"""What the thesis reports, and whether our runs bear it out.

It shows one run of each experiment. Here a claim holds if more than half of the seeds show it, and
a number holds if our median is within TOLERANCE of it.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from policies.studies.study import Claim, Data, all_smaller, quartiles, share
from sim.dynamics import Floats

TOLERANCE = 0.25
LOW = 120  # steps: the level at which the thesis says that a failing agent stays
EARLY = 30  # iterations; the thesis says "early" and gives no number
SCATTERED = 120  # the iteration from which its figure B.2 shows a high variance

Columns = Mapping[str, Floats]


def on_samples(data: Data) -> Iterator[Claim]:
    fixed, renewed = data["fixed"], data["renewed"]
    yield _reaches("4.1", "Renewed samples", renewed)
    yield _number("4.1", "They do so near iteration 130", 130, renewed["goal_iteration"])
    yield _stays_low("4.1", "A fixed sample", fixed)
    ours, theirs = _last(renewed["reward"]), _last(fixed["reward"])
    detail = f"{quartiles(ours, 2)} against {quartiles(theirs, 2)}"
    yield _most("4.1", "Renewed samples earn more per decision", ours > theirs, detail)


def on_initial_samples(data: Data) -> Iterator[Claim]:
    for arm in ("good", "good-angle"):
        published = f"The {arm} policy balances for about 2,300 steps"
        yield _number("3.4.2", published, 2300, data[arm]["first_steps"])
    for arm in ("good", "mixed", "good-angle", "mixed-angle"):
        goal = data[arm]["goal_iteration"]
        reached = np.isfinite(goal)
        when = f", at iteration {quartiles(goal)}" if reached.any() else ""
        detail = f"{reached.sum()} ever do{when}; {_at_best(data[arm])}"
        published = f"A {arm} sample reaches the goal early (by iteration {EARLY})"
        yield _most("4.2", published, goal <= EARLY, detail)
        yield _number("4.2", f"The {arm} run ends near 2,300 steps", 2300, data[arm]["last_steps"])
    yield _reaches("4.2", "A bad sample", data["bad"])
    yield _number("4.2", "It does so near iteration 125", 125, data["bad"]["goal_iteration"])


def on_rewards(data: Data) -> Iterator[Claim]:
    for name in ("R1", "R2", "R4", "R5"):
        yield _stays_low("4.3", name, data[name])
    r3, r4, r6 = data["R3"], data["R4"], data["R6"]
    yield _reaches("4.3", "R3", r3)
    yield _number("4.3", "It does so near iteration 110", 110, r3["goal_iteration"])
    left = _left_goal(r3)
    stay = (r3["last_goal_iteration"] - r3["goal_iteration"] + 1)[left]
    yield _number("4.3", "It stays there for about 30 iterations", 30, stay)
    yield _number("4.3", "It then sinks to about 2,300 steps", 2300, r3["last_steps"][left])
    peak = np.nanargmax(r3["reward"], axis=1) + 1
    later = (peak > r3["last_goal_iteration"])[left]
    yield _most("4.3", "R3's reward per decision peaks only after that fall", later)
    first, best, last = r4["reward"][:, 0], np.nanmax(r4["reward"], axis=1), _last(r4["reward"])
    detail = f"from {quartiles(first, 2)} to {quartiles(best, 2)} to {quartiles(last, 2)}"
    rose_and_fell = (best > first) & (best - last > TOLERANCE * (best - first))
    yield _most("4.3", "R4's reward per decision rises and then falls", rose_and_fell, detail)
    yield _reaches("A", "R6", r6)
    left = _left_goal(r6)
    yield _number("A", "It leaves the goal near iteration 60", 60, r6["last_goal_iteration"][left])
    track = _last(r6["out_of_track"])[left]
    detail = f"{quartiles(100 * track)}% of the last episodes end so"
    yield _most("A", "It falls off because the cart leaves the track", track > 0.5, detail)
    error = r3.get("return_error", np.array([np.nan]))
    detail = f"their RMS error is {quartiles(100 * error)}% of the returns'"
    close = error[np.isfinite(error)] < TOLERANCE
    yield _most("2.9", "The learned values approximate the returns (R3)", close, detail)


def on_lambda(data: Data) -> Iterator[Claim]:
    for arm in ("0.0", "0.2", "0.4"):
        yield _reaches("4.4", f"λ = {arm}", data[arm])
    for arm in ("0.6", "0.8", "1.0"):
        last = data[arm]["last_steps"]
        yield _most("4.4", f"λ = {arm} ends under {LOW} steps", last < LOW, quartiles(last))
    waits = {arm: np.nan_to_num(data[arm]["goal_iteration"], nan=np.inf) for arm in data}
    goals = {arm: float(np.median(waits[arm])) for arm in data}
    reached = {arm: goal for arm, goal in goals.items() if np.isfinite(goal)}
    ours = ", ".join(f"λ = {arm} at iteration {goal:.0f}" for arm, goal in reached.items())
    quickest = all_smaller((waits["0.2"], waits[arm]) for arm in data if arm != "0.2")
    yield Claim("4.4", "λ = 0.2 reaches the goal first", ours or "no median run does", quickest)


def on_stability(data: Data) -> Iterator[Claim]:
    few, many = (_band(data[arm]["steps"]) for arm in ("100", "500"))
    known = len(data["100"]["steps"]) >= 4 and min(len(few), len(many)) > SCATTERED
    before, after, later = (
        float(band.mean()) if known else np.nan
        for band in (few[:SCATTERED], few[SCATTERED:], many[SCATTERED:])
    )
    lacking = f"needs 4 seeds and over {SCATTERED} iterations"
    yield Claim(
        "B",
        f"With 100 episodes, runs scatter widely from iteration {SCATTERED}",
        f"quartiles {before:,.0f} steps apart before, {after:,.0f} after" if known else lacking,
        after > 2 * before if known else None,
    )
    yield Claim(
        "B",
        "500 episodes narrow that scatter markedly",
        f"quartiles {later:,.0f} steps apart, against {after:,.0f}" if known else lacking,
        later < (1 - TOLERANCE) * after if known else None,
    )


def _most(source: str, published: str, shown: np.ndarray, detail: str = "") -> Claim:
    if not shown.size:
        return Claim(source, published, "no seed got so far", None)
    ours = f"{share(shown)}; {detail}" if detail else share(shown)
    return Claim(source, published, ours, bool(shown.mean() > 0.5))


def _number(source: str, published: str, number: float, values: Floats) -> Claim:
    known = values[np.isfinite(values)]
    if not known.size:
        return Claim(source, published, "no seed got so far", None)
    close = bool(abs(np.median(known) - number) <= TOLERANCE * number)
    return Claim(source, published, f"{quartiles(known)} over {known.size} seeds", close)


def _reaches(source: str, subject: str, arm: Columns) -> Claim:
    published = f"{subject}: every episode of some iteration lasts to the limit, the goal"
    return _most(source, published, np.isfinite(arm["goal_iteration"]), _at_best(arm))


def _stays_low(source: str, subject: str, arm: Columns) -> Claim:
    published = f"{subject} never learns (under {LOW} steps)"
    return _most(source, published, arm["best_steps"] < LOW, _at_best(arm))


def _at_best(arm: Columns) -> str:
    return f"at best {quartiles(arm['best_steps'])} steps"


def _left_goal(arm: Columns) -> np.ndarray:
    """The seeds that reached the goal and did not end there."""
    return np.asarray(np.isfinite(arm["goal_iteration"]) & (arm["last_steps"] < arm["best_steps"]))


def _last(series: Floats) -> Floats:
    """Each seed's last value. A run may have stopped before the others."""
    return np.asarray(series[np.arange(len(series)), np.isfinite(series).sum(axis=1) - 1])


def _band(series: Floats) -> Floats:
    return np.asarray(np.subtract(*np.nanpercentile(series, [75, 25], axis=0)))
