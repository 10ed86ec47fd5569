"""The commands that draw or replay a file after the event."""

from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json
from controller.cli.output import announce_compiling, report, tell

RecordingFile = Annotated[Path, typer.Argument(help="A recording.")]


def plot(
    file: Annotated[Path, typer.Argument(help="A recording or a policy file.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .png, .svg, .pdf or .gif; by default FILE.png."),
    ] = None,
    start: Annotated[
        float | None, typer.Option(help="A GIF's beginning, in s as plotted; by default the run's.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="The length of a GIF: 10 by default, and 30 at most.")
    ] = None,
    latency: Annotated[
        bool, typer.Option("--latency", help="Add a panel of the loop's timing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Draw or animate a recording, or draw a policy's learning curve."""
    output = output or Path(f"{file.name}.png")
    if output.suffix.lower() == ".gif":
        from controller.recording.animation import animate

        notes = animate(file, output, start, seconds)
    elif start is None and seconds is None:
        from controller.recording.plots import plot

        notes = plot(file, output, latency)
    else:
        raise ValueError("--start and --seconds are for an animation, such as -o run.gif")
    for note in notes:
        tell(f"note: {note}")
    report({"file": str(output), "notes": notes}, as_json, f"Drew {output}.")


def replay(file: RecordingFile, as_json: Json = False) -> None:
    """Put a recording's samples through the estimator and policy again, and compare."""
    from controller.recording.reader import Recording
    from controller.recording.replay import ROUNDING, replay

    announce_compiling()
    result = replay(recording := Recording(file))
    first = result["first_mismatch"] or {}
    rows = {
        "ticks": f"{result['ticks']:,}, of which a policy commanded {result['commands_checked']:,}",
        "mismatches": f"{result['mismatches']:,}, allowing {ROUNDING:g} for rounding",
        "first": f"tick {first['tick']}, in {first['field']}" if first else None,
        "recorded": first.get("recorded"),
        "replayed": first.get("replayed"),
        "note": "; ".join(result["notes"]) or None,
    }
    report(result, as_json, rows)
    if first:
        raise RuntimeError(
            f"the replay first differs at tick {first['tick']}; the file was altered, or was "
            "recorded by a release that estimates or acts differently"
        )
    if recording.damaged:
        raise RuntimeError(f"parts of {file} are damaged, and could not be replayed; copy it again")
