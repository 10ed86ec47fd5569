from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json
from controller.cli.output import announce_compiling, report
from controller.cli.wording import Values, driver_rows, policy_rows
from controller.recording.signature import is_recording


def command(
    file: Annotated[Path, typer.Argument(help="A policy file or a recording.")],
    as_json: Json = False,
) -> None:
    """Say what a policy file or a recording holds."""
    if is_recording(file):
        from controller.recording.reader import Recording
        from controller.recording.summary import summarise

        summary = summarise(Recording(file))
        report(summary, as_json, recording_rows(summary))
    else:
        from policies.evaluation import load_verified

        announce_compiling()
        values = load_verified(file).describe()
        settings = " ".join(f"{key}={value}" for key, value in values["settings"].items())
        report(values, as_json, {**policy_rows(values), "settings": settings})


def recording_rows(run: Values) -> dict[str, object]:
    timing, angle = run["timing"], run["rms_angle_deg"]
    started = f"{datetime.fromisoformat(run['started']).astimezone():%Y-%m-%d %H:%M:%S}"
    percentiles = {
        label: ", ".join(f"{timing[f'{key}_{p}_ms']:.2f} ms {p}" for p in ("p50", "p99", "max"))
        for label, key in (("lateness", "late"), ("compute", "compute"))
    }
    return {
        "name": run["run_name"],
        "started": started + (f", by {run['owner']}" if run["owner"] else ""),
        "rig": f"{run['rig']}, {run['plant']}, at {1 / run['period']:g} Hz",
        **driver_rows(run),
        "length": f"{run['seconds']:,.1f} s, of which {run['running_s']:,.1f} s running",
        "upright": f"{run['upright_s']:,.1f} s",
        "RMS angle": None if angle is None else f"{angle:.2f}° while upright",
        "cart": f"within {run['farthest_x']:.3f} m of the centre, {run['braked']:,} ticks braked",
        "ticks": f"{run['ticks']:,}, {timing['missed']:,} missed, {run['lost']:,} not recorded",
        **percentiles,
        "ended": run["ending"],
        "fault": run["fault"] and f"{run['fault']}; {run['remedy']}",
        "note": "; ".join(run["notes"]) or None,
    }
