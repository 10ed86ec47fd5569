from typing import Annotated

import typer

from controller.cli.options import Json, Key, ServiceAddress
from controller.cli.output import report
from controller.client import Client


def command(
    seconds: Annotated[
        float | None, typer.Option(help="The length of the run; by default, until stopped.")
    ] = None,
    explore: Annotated[
        bool, typer.Option("--explore", help="Add bounded noise, for a recording to learn from.")
    ] = False,
    name: Annotated[
        str | None, typer.Option(help="A name for the run, kept in its recording.")
    ] = None,
    address: ServiceAddress = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Begin a run: centre the cart, wait for the pole, and balance it."""
    with Client(address, key) as client:
        status = client.start(seconds, explore, name=name)
    note = f": {status['note']}" if status["note"] else ""
    run = f"The run {status['run_name']}" if status["run_name"] else "The run"
    driver = f"{run} is driven by {status['policy_name']} ({status['policy']})."
    report(status, as_json, f"{driver}\nThe mode is {status['mode']}{note}.")
