from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json
from controller.cli.output import report, tell


def command(
    file: Annotated[Path, typer.Argument(help="A recording or a policy file.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .png or .svg; by default FILE.png.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Draw a recording, or a policy's learning curve."""
    from controller.recording.plots import plot

    output = output or Path(f"{file.name}.png")
    notes = plot(file, output)
    for note in notes:
        tell(f"note: {note}")
    report({"file": str(output), "notes": notes}, as_json, f"Drew {output}.")
