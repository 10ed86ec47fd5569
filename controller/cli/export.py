from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json
from controller.cli.output import report, tell


def command(
    file: Annotated[Path, typer.Argument(help="A recording.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .csv or .mat to write.")],
    as_json: Json = False,
) -> None:
    """Write a recording as CSV or for MATLAB, a row for each tick."""
    from controller.recording.export import export
    from controller.recording.reader import Recording

    recording = Recording(file)
    rows = export(recording, output)
    for note in recording.notes:
        tell(f"note: {note}")
    values = {"file": str(output), "rows": rows, "notes": recording.notes}
    report(values, as_json, f"Wrote {rows:,} rows to {output}.")
