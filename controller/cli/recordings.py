from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json, Key, ServiceAddress
from controller.cli.output import progress, report
from controller.cli.wording import Values
from controller.client import Client

app = typer.Typer(help="List the service's recordings, and fetch them.", no_args_is_help=True)


@app.command("list")
def list_recordings(address: ServiceAddress = None, key: Key = None, as_json: Json = False) -> None:
    """List the recordings, oldest first."""
    with Client(address, key) as client:
        recordings = client.request("recordings")["recordings"]
    text = {entry["name"]: _row(entry) for entry in recordings}
    report({"recordings": recordings}, as_json, text or "There are no recordings yet.")


@app.command()
def get(
    name: Annotated[str | None, typer.Argument(help="By default, your own last run.")] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file, or a folder that exists.")
    ] = Path(),
    address: ServiceAddress = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Copy a recording to this computer."""
    from controller.recording.fetching import fetch

    with Client(address, key) as client, progress("Fetching") as update:
        got = fetch(client, name, output, update)
    partial = "" if got["finished"] else " It is still being recorded, so this is the run so far."
    report(got, as_json, f"Wrote {got['file']} ({got['bytes'] / 1e6:.2f} MB).{partial}")


def _row(entry: Values) -> str:
    length = "" if entry["seconds"] is None else f"{entry['seconds']:,.1f} s"
    policy = f" ({entry['policy_name']})" if entry["policy_name"] else ""
    name = f"{entry['run_name']}: " if entry["run_name"] else ""
    return f"{length:>10}  {entry['bytes'] / 1e6:7.2f} MB  {name}{entry['began'] or ''}{policy}"
