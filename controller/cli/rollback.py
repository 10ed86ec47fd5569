from typing import Annotated

import typer

from controller.cli.options import Json, Key, ServiceAddress
from controller.cli.output import report
from controller.client import Client


def command(
    to: Annotated[
        str | None, typer.Option(help="That policy's id; then a repeat does not swap them back.")
    ] = None,
    address: ServiceAddress = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Go back to the policy before this one."""
    with Client(address, key) as client:
        status = client.rollback(to)
    report(status, as_json, f"Rolled back to {status['policy_name']} ({status['policy']}).")
