"""What a study is: arms to run, what to measure, figures to draw and claims to judge."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from policies.algorithms.learner import Job
from policies.studies.runs import Result
from sim.dynamics import Floats

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"  # only named, since the workers draw nothing
# By arm and then by name. A number is an array [seed], and a series [seed, index], padded with NaN.
Data = Mapping[str, Mapping[str, Floats]]


@dataclass(frozen=True)
class Arm:
    """One way to run the experiment. `--set` changes all but the settings in which arms differ."""

    algorithm: str
    preset: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    rig_changes: Mapping[str, object] = field(default_factory=dict)  # as for `Rig.changed`
    measure: Callable[[Job[Any]], Result] | None = None  # in place of the study's


class Claim(NamedTuple):
    source: str  # where the paper says it
    published: str
    ours: str
    holds: bool | None  # None if the data cannot say

    @property
    def verdict(self) -> str:
        return "undecided" if self.holds is None else "holds" if self.holds else "does not hold"

    def values(self) -> dict[str, object]:
        holds = None if self.holds is None else bool(self.holds)  # and not numpy's kind
        return {**self._asdict(), "holds": holds, "verdict": self.verdict}


class Figure(NamedTuple):
    name: str  # of its file
    draw: Callable[[Axes, Data], object]


@dataclass(frozen=True)
class Study:
    summary: str  # one line
    rig: str  # a shipped one: the paper's world
    arms: Mapping[str, Arm]
    figures: Sequence[Figure]
    claims: Callable[[Data], Iterable[Claim]]
    # Numbers (NaN for none) and series of numbers, by name; `best_steps` is always among them.
    measure: Callable[[Job[Any]], Result]


def quartiles(values: Floats, digits: int = 0) -> str:
    """The median, with the quartiles after it, of those values that are numbers."""
    known = values[np.isfinite(values)]
    if not known.size:
        return "none"
    median, low, high = (f"{v:,.{digits}f}" for v in np.percentile(known, [50, 25, 75]))
    return median if low == high else f"{median} ({low}–{high})"


def all_smaller(pairs: Iterable[tuple[Floats, Floats]]) -> bool | None:
    """Whether the first of each pair tends to be smaller, by Mann–Whitney tests at the 5% level.

    False if any pair shows the opposite, and None if the seeds leave one in doubt.
    """
    from scipy.stats import mannwhitneyu  # slow to load

    verdict: bool | None = True
    for these, those in pairs:
        if not (these.size and those.size and (test := mannwhitneyu(these, those)).pvalue < 0.05):
            verdict = None
        elif test.statistic > these.size * those.size / 2:
            return False
    return verdict


def share(passed: np.ndarray) -> str:
    return f"{np.count_nonzero(passed)} of {len(passed)} seeds"
