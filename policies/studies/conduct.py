"""From studies' names to their runs, and from the runs' results to each study's files."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from policies.algorithms.learner import learner_of, make_job
from policies.studies import approximators, figures, q_tables, runs, sim_to_real, thesis
from policies.studies.runs import Result, StudyRun, Workers
from policies.studies.study import Arm, Claim, Data, Study
from policies.studies.tables import markdown, write_csv
from sim import Rig, load_rig
from sim.checked import suggest
from sim.dynamics import Floats
from sim.files.figure_file import check_figure
from sim.files.outputs import Kind, check_output, head_of, headings_of
from sim.files.storage import write_whole

STUDIES = thesis.STUDIES | q_tables.STUDIES | approximators.STUDIES | sim_to_real.STUDIES

_LEGEND = "Brackets and shading hold the quartiles over the seeds."
_PAGE = Kind(
    "a page written by `cartpole study`", (".md",), lambda old: _LEGEND.encode() in head_of(old)
)
_TABLE = Kind(
    "a table written by `cartpole study`",
    (".csv",),
    lambda old: headings_of(old)[:2] == ["arm", "seed"] or head_of(old).isspace(),  # or no rows
)


def conduct(
    names: Sequence[str],
    folder: Path,
    seeds: int,
    workers: Workers,
    settings: Mapping[str, object],
    rig: Rig | None = None,
    progress: Callable[[int, int], object] = lambda *_: None,
) -> dict[str, dict[str, Any]]:
    """Run the studies and write their files in `folder`. Returns each one's summary."""
    for name in sorted(names):
        if name not in STUDIES:
            raise ValueError(f"there is no study {name!r}; {suggest(name, [*STUDIES, 'all'])}")
    studies = {name: STUDIES[name] for name in names}
    runs.check_count(seeds * sum(len(study.arms) for study in studies.values()))
    _check_settings(list(studies.values()), settings)
    plan = {
        (name, label, seed): _run(study, arm, seed, settings, rig)
        for name, study in studies.items()
        for label, arm in study.arms.items()
        for seed in range(seeds)
    }
    files = {name: _checked_files(name, study, folder) for name, study in studies.items()}
    done = runs.run_all(list(plan.values()), folder, workers, progress)
    results, summaries = dict(zip(plan, done, strict=True)), {}
    for name, study in studies.items():
        data = {arm: _stacked([results[name, arm, n] for n in range(seeds)]) for arm in study.arms}
        changes = {k: v for k, v in settings.items() if k in _open_settings(study)}
        heading = {"study": name, "seeds": seeds, "rig": rig.name if rig else study.rig}
        summaries[name] = _report(study, data, {**heading, "changes": changes}, files[name])
    return summaries


def _checked_files(name: str, study: Study, folder: Path) -> list[Path]:
    """The study's page, figures and two tables, if they may all be written."""
    page = folder / f"{name}.md"
    images = [folder / f"{name}-{figure.name}.png" for figure in study.figures]
    tables = [folder / f"{name}-seeds.csv", folder / f"{name}-curves.csv"]
    if folder.is_dir():
        check_output(page, _PAGE)
        for path in images:
            check_figure(path, "study")
        for path in tables:
            check_output(path, _TABLE)
    return [page, *images, *tables]


def _settings_of(arm: Arm) -> set[str]:
    fields = learner_of(arm.algorithm).settings.model_fields
    return {field.alias or name for name, field in fields.items()}


def _varied(study: Study) -> set[str]:
    """The settings in which the arms of one algorithm differ."""
    return {
        key
        for arm in study.arms.values()
        for other in study.arms.values()
        for key, value in arm.settings.items()
        if (other.algorithm, other.preset) == (arm.algorithm, arm.preset)
        and other.settings.get(key) != value
    }


def _open_settings(study: Study) -> set[str]:
    return {key for arm in study.arms.values() for key in _settings_of(arm)} - _varied(study)


def _check_settings(studies: Sequence[Study], settings: Mapping[str, object]) -> None:
    known = {key for study in studies for key in _open_settings(study)}
    for key in sorted(settings.keys() - known):
        if any(key in _varied(study) for study in studies):
            raise ValueError(f"the study itself varies {key}; for other values use `sweep`")
        raise ValueError(f"{key} is not a setting of the study; {suggest(key, sorted(known))}")


def _run(
    study: Study, arm: Arm, seed: int, settings: Mapping[str, object], rig: Rig | None
) -> StudyRun:
    changeable = _settings_of(arm) - _varied(study)
    values = {**arm.settings, **{k: v for k, v in settings.items() if k in changeable}}
    world = (rig or _shipped(study.rig)).changed(dict(arm.rig_changes))
    job = make_job(arm.algorithm, world, seed=seed, preset=arm.preset, settings=values)
    return StudyRun(arm.measure or study.measure, job)


_shipped = cache(load_rig)


def _stacked(results: Sequence[Result]) -> dict[str, Floats]:
    """One array for each name, with a row for each seed."""
    stacked = {}
    for name in {name: None for result in results for name in result}:
        rows = [np.asarray(result.get(name, np.nan), np.float64) for result in results]
        if any(row.ndim for row in rows):
            width = max(row.size for row in rows)
            rows = [np.append(row, np.full(width - row.size, np.nan)) for row in rows]
        stacked[name] = np.array(rows)
    return stacked


def _report(study: Study, data: Data, heading: dict[str, Any], files: list[Path]) -> dict[str, Any]:
    name, claims = heading["study"], list(study.claims(data))
    numbers = {
        arm: {key: _plain(values) for key, values in columns.items() if values.ndim == 1}
        for arm, columns in data.items()
    }
    page, *images, by_seed, by_index = files
    for figure, path in zip(study.figures, images, strict=True):
        figures.render(figure, data, f"{name}, {heading['seeds']} seeds", path)
    write_csv(by_seed, _rows(data, dimensions=1))
    write_csv(by_index, _rows(data, dimensions=2))
    write_whole(page, _page(study, heading, claims, images).encode())
    return {
        **heading,
        "arms": numbers,
        "claims": [claim.values() for claim in claims],
        "files": [str(path) for path in files],
    }


def _plain(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _rows(data: Data, dimensions: int) -> list[dict[str, object]]:
    """A row for each seed's numbers, or with two dimensions for each index of its series."""
    rows: dict[tuple[object, ...], dict[str, object]] = {}
    for arm, columns in data.items():
        for name, values in columns.items():
            if values.ndim == dimensions:
                known = np.isfinite(values)
                for place, value in zip(np.argwhere(known).tolist(), values[known], strict=True):
                    first = dict(zip(("arm", "seed", "index"), (arm, *place), strict=False))
                    rows.setdefault((arm, *place), first)[name] = f"{value:.10g}"
    return list(rows.values())


def _page(study: Study, heading: dict[str, Any], claims: list[Claim], images: list[Path]) -> str:
    changes = "".join(f", {key}={value}" for key, value in heading["changes"].items())
    table = markdown(
        ("source", "claim", "ours", "verdict"), ((*claim[:3], claim.verdict) for claim in claims)
    )
    return "\n\n".join(
        [
            f"# {heading['study']}",
            f"{study.summary}. {_LEGEND}",
            f"    {heading['seeds']} seeds, rig {heading['rig']!r}{changes}",
            table,
            *(f"![{path.stem}]({path.name})" for path in images),
            "",
        ]
    )
