from pathlib import Path
from typing import Annotated, Any

import typer

from controller.cli.batches import Folder, Jobs, Scheduler, Seeds, counting
from controller.cli.options import Json, Settings
from controller.cli.output import report


def command(
    name: Annotated[str | None, typer.Argument(help="A study, or all. None lists them.")] = None,
    output: Folder = None,
    seeds: Seeds = 20,
    rig: Annotated[
        str | None, typer.Option(help="A shipped rig or a rig file; by default the paper's.")
    ] = None,
    settings: Settings = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Rerun a published experiment over many seeds, and judge its claims."""
    from policies.algorithms.learner import parse_settings
    from policies.studies.conduct import STUDIES, conduct
    from policies.studies.runs import Workers
    from sim import load_rig

    if name is None:
        listing = {name: study.summary for name, study in STUDIES.items()}
        report({"studies": listing}, as_json, listing)
        return
    with counting(f"Studying {name}") as count:
        summaries = conduct(
            list(STUDIES) if name == "all" else [name],
            output or Path("studies"),
            seeds,
            Workers(jobs, scheduler),
            parse_settings(settings or []),
            load_rig(rig) if rig else None,
            count,
        )
    text = "\n\n".join(map(_verdicts, summaries.values()))
    report({"studies": summaries} if name == "all" else summaries[name], as_json, text)


def _verdicts(summary: dict[str, Any]) -> str:
    lines = [f"{summary['study']}: see {summary['files'][0]}"]
    for claim in summary["claims"]:
        lines.append(f"  {claim['verdict']:<14} {claim['published']} ({claim['source']})")
        lines.append(f"  {'':<14} ours: {claim['ours']}")
    return "\n".join(lines)
