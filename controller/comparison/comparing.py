"""`compare`: from what the user names to the numbers and the figure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from controller import user_code
from controller.comparison.experiments import Contender, Experiments, Result, measure
from controller.comparison.figure import COLOURS, RECORDED, SIMULATED, Column, Curve, draw, style_of
from controller.comparison.gap import Gap, gap_of
from controller.comparison.table import tables
from controller.loop.pilots.target import Target
from controller.recording.reader import Recording
from controller.recording.signature import is_recording
from policies import evaluation
from policies.policy import Policy, load
from policies.python_controller import PythonController
from policies.rollout import Progress
from sim.files.figure_file import save_figure
from sim.rig import Rig
from sim.rig_file import DEFAULT, load_rig

Entry = Policy | Callable[..., Any] | str | Path

MOST_CONTROLLERS, MOST_RECORDINGS = len(COLOURS), 4  # one figure can show no more


@dataclass(frozen=True, repr=False)
class Comparison:
    """Print it for the table."""

    plan: Experiments | None  # None if there are only recordings
    results: dict[str, Result]
    gaps: dict[str, Gap]

    def __repr__(self) -> str:
        return tables(self.values())

    def values(self) -> dict[str, Any]:
        """The numbers, as `--json` gives them."""
        plan = self.plan
        return {
            **(vars(plan) | {"rig": plan.rig.name, "band": plan.band} if plan else {}),
            "controllers": [{"name": name, **r.measures} for name, r in self.results.items()],
            "recordings": [{"name": name, **gap.measures} for name, gap in self.gaps.items()],
        }

    def figure(self) -> Figure:
        columns = []
        for experiment, title in self._titles().items():
            traces = {name: result.traces[experiment] for name, result in self.results.items()}
            curves = [Curve(*named, style_of(n)) for n, named in enumerate(traces.items())]
            columns.append(Column(title, curves))
        for name, gap in self.gaps.items():
            recorded = Curve("recorded", gap.recorded, RECORDED)
            columns.append(Column(name, [recorded, Curve("simulated", gap.simulated, SIMULATED)]))
        return draw(columns)

    def save(self, path: str | Path) -> None:
        """Write the figure as PNG, SVG or PDF."""
        save_figure(self.figure(), Path(path), "compare", dpi=200)

    def _titles(self) -> dict[str, str]:
        if not (plan := self.plan):
            return {}
        titles = {"step": f"A step of {plan.step:.3g} m", "push": f"A push of {plan.push:g}"}
        return titles | ({"swing-up": "Swing-up"} if plan.task == "swing-up" else {})


def compare(
    entries: Mapping[str, Entry],
    rig: Rig | str | Path | None = None,
    *,
    task: str | None = None,
    step: float | None = None,
    push: float = 0.5,
    spread: float = 0.15,
    episodes: int | None = None,
    seed: int = 0,
    progress: Progress = lambda _: None,
) -> Comparison:
    """Each entry is a name, with a policy, a Python controller, or a path as the command takes."""
    if not isinstance(entries, Mapping):
        raise ValueError('give each entry a name, as in {"LQR": lqr, "LSPI": lspi}')
    rig = None if rig is None else load_rig(rig)
    opened = {str(name): _opened(str(name), entry) for name, entry in entries.items()}
    recordings = {name: each for name, each in opened.items() if isinstance(each, Recording)}
    contenders = {name: each for name, each in opened.items() if not isinstance(each, Recording)}
    if not opened or len(contenders) > MOST_CONTROLLERS or len(recordings) > MOST_RECORDINGS:
        raise ValueError(
            f"compare from 1 to {MOST_CONTROLLERS} controllers, and up to {MOST_RECORDINGS} "
            f"recordings, not {len(contenders)} and {len(recordings)}"
        )
    gaps = {name: gap_of(recording, rig, contenders) for name, recording in recordings.items()}
    if not contenders:
        return Comparison(None, {}, gaps)

    policies = {name: each for name, each in contenders.items() if isinstance(each, Policy)}
    rig = rig or _common_rig(policies or recordings)
    for policy in policies.values():
        evaluation.check_period(policy, rig)
    no_python = len(policies) == len(contenders)
    all_swing = no_python and all(policy.task == "swing-up" for policy in policies.values())
    if episodes is None:
        episodes = evaluation.EPISODES if no_python else evaluation.PYTHON_EPISODES
    plan = Experiments(
        rig=rig,
        task=task or ("swing-up" if all_swing else "balance"),
        step=min(rig.cart.travel / 4, Target(rig).reach) if step is None else step,
        push=push,
        spread=spread,
        episodes=episodes,
        seed=seed,
    )
    results: dict[str, Result] = {}
    for name, each in contenders.items():
        results[name] = measure(
            each, plan, lambda f: progress((len(results) + f) / len(contenders))
        )
    return Comparison(plan, results, gaps)


def _opened(name: str, entry: Entry) -> Contender | Recording:
    if isinstance(entry, Policy):
        return entry
    if not isinstance(entry, str | Path):
        return PythonController(entry, name)
    if user_code.names_code(str(entry)):
        return user_code.load_controller(str(entry))
    return Recording(entry) if is_recording(Path(entry)) else load(entry)


def _common_rig(sources: Mapping[str, Policy | Recording]) -> Rig:
    rigs = [source.rig for source in sources.values()] or [load_rig(DEFAULT)]
    if any(rig != rigs[0] for rig in rigs):
        whose = ", ".join(f"{name} for {source.rig.name}" for name, source in sources.items())
        raise ValueError(f"these were made for rigs that differ ({whose}); name one with --rig")
    return rigs[0]
