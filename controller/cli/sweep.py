from pathlib import Path
from typing import Annotated, Any

import typer

from controller.cli.batches import Folder, Jobs, Scheduler, Seeds, counting
from controller.cli.options import Json
from controller.cli.output import report


def command(
    algorithm: Annotated[str, typer.Argument(help="Any that `train` takes.")],
    values: Annotated[
        list[str] | None,
        typer.Option("--set", "--grid", metavar="KEY=A,B,C", help="Values to try; may repeat."),
    ] = None,
    output: Folder = None,
    seeds: Seeds = 5,
    rig: Annotated[str | None, typer.Option(help="As for `train`.")] = None,
    task: Annotated[str, typer.Option(help="As for `train`.")] = "balance",
    preset: Annotated[str | None, typer.Option(help="As for `train`.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Train with every combination of settings and several seeds, and rank the results."""
    from policies.algorithms.learner import PRESET_RIGS
    from policies.studies.ranking import CONFIDENCE
    from policies.studies.runs import Workers
    from policies.studies.sweep import parse_grid, sweep
    from sim.rig_file import DEFAULT, load_rig

    folder = output or Path("sweep")
    with counting(f"Sweeping {algorithm}") as count:
        ranking = sweep(
            algorithm,
            load_rig(rig or PRESET_RIGS.get(preset or "", DEFAULT)),
            parse_grid(algorithm, values or []),
            folder,
            seeds=seeds,
            task=task,
            preset=preset,
            workers=Workers(jobs, scheduler),
            progress=count,
        )
    heading = {"algorithm": algorithm, "seeds": seeds, "confidence": CONFIDENCE}
    lines = [*_table(ranking), *_verdict(ranking, seeds), f"written to {folder / 'sweep.csv'}"]
    report({**heading, "ranking": ranking}, as_json, "\n".join(lines))


def _table(ranking: list[dict[str, Any]]) -> list[str]:
    rows = [("rank", "success", "worst seed", "mean steps", "RMS angle", "settings")]
    rows += [
        (
            f"tie {row['rank']}–{row['worst_rank']}" if row["tied"] else str(row["rank"]),
            _estimate(row, "success", "{:.1%}"),
            f"{row['worst_success']:.1%}",
            _estimate(row, "mean_steps", "{:,.0f}"),
            _estimate(row, "rms_angle_deg", "{:.3f}°"),
            " ".join(f"{key}={value}" for key, value in row["settings"].items()) or "the defaults",
        )
        for row in ranking
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _estimate(row: dict[str, Any], name: str, form: str) -> str:
    mean, low, high = row[name], row[f"{name}_low"], row[f"{name}_high"]
    if low is None:
        return "-" if mean is None else form.format(mean)
    return f"{form} ({form}–{form})".format(mean, low, high)


def _verdict(ranking: list[dict[str, Any]], seeds: int) -> list[str]:
    from policies.studies.ranking import CONFIDENCE

    if seeds == 1:
        return ["One seed gives no confidence interval, and so no ranking. Try --seeds 5."]
    lines = [
        f"In brackets: the {CONFIDENCE:.0%} confidence interval of the mean over {seeds} seeds."
    ]
    if any(row["tied"] for row in ranking):
        lines += [
            "To beat a row takes a wholly better interval, and no worse a mean to the left of it.",
            "A tie may have any rank in its range. More --seeds narrow the intervals.",
        ]
    return lines
