from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from controller import host
from controller.cli.output import announce_compiling


def command(
    rig: Annotated[
        str | None,
        typer.Option(help="Your rig file, or a shipped kit's name; by default my-rig.toml."),
    ] = None,
    port: Annotated[
        str | None, typer.Option(help="The board's serial device; by default the only board.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(help="A policy file of your own, to run instead.")
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Ask nothing: flash, move and swing when ready.")
    ] = False,
    browser: Annotated[bool, typer.Option(help="Open the monitor's page.")] = True,
) -> None:
    """Do all that is needed between plugging in and a swing-up. With no board, simulate."""
    if "" in (rig, port):  # as from an unset variable, which must not mean a simulated cart
        raise ValueError("--rig or --port is empty; give it a value, or leave it out")

    from controller.cli.terminal import Terminal
    from controller.up.procedure import up

    host.exit_on_signals()
    announce_compiling()
    with suppress(KeyboardInterrupt):
        up(rig, port, policy, Terminal(), ask=not yes, browser=browser)
