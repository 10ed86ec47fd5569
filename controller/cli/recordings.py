from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json, Key, ServiceAddress
from controller.cli.output import progress, report, rows
from controller.cli.wording import Values
from controller.client import Client

app = typer.Typer(help="List the service's recordings, and fetch them.")


@app.callback(invoke_without_command=True)
def default(
    context: typer.Context, address: ServiceAddress = None, key: Key = None, as_json: Json = False
) -> None:
    if context.invoked_subcommand is None:
        list_recordings(address, key, as_json)
    elif any(_was_typed(context, name) for name in context.params):
        raise ValueError(f"put the options after `{context.invoked_subcommand}`")


@app.command("list")
def list_recordings(address: ServiceAddress = None, key: Key = None, as_json: Json = False) -> None:
    """List the recordings, oldest first, and say how much room is left."""
    with Client(address, key) as client:
        reply = client.request("recordings")
    values = {field: reply[field] for field in ("recordings", "kept_bytes", "room_bytes")}
    table = rows({entry["name"]: _row(entry) for entry in values["recordings"]})
    report(values, as_json, f"{table or 'There are no recordings yet.'}\n{_room(values)}")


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
    lost = ", ".join(got["policies_lacking"])
    lacking = f" It lacks the policy {lost}, which the service no longer has." if lost else ""
    report(got, as_json, f"Wrote {got['file']} ({_size(got['bytes'])}).{partial}{lacking}")


def _was_typed(context: typer.Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"


def _room(values: Values) -> str:
    kept, room = f"{_size(values['kept_bytes'])} kept", values["room_bytes"]
    if not room:
        return f"{kept}. There is no room for more: nothing is recorded until some is freed."
    words = f"{kept}, and room for {_size(room)} more"
    longest = max(values["recordings"], key=lambda entry: entry["seconds"] or 0, default=None)
    if longest and longest["seconds"]:  # it gives the best idea of the rate
        hours = room / longest["kept_bytes"] * longest["seconds"] / 3600
        words += f": about {float(f'{hours:.2g}'):,g} hours of running"
    return f"{words}."


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.2f} MB"


def _row(entry: Values) -> str:
    length = "" if entry["seconds"] is None else f"{entry['seconds']:,.1f} s"
    policy = f" ({entry['policy_name']})" if entry["policy_name"] else ""
    name = f"{entry['run_name']}: " if entry["run_name"] else ""
    size = _size(entry["kept_bytes"])
    return f"{length:>10}  {size:>10}  {name}{entry['began'] or ''}{policy}"
