from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json, Key, ServiceAddress, SkipRehearsal, SwingUp
from controller.cli.output import announce_compiling, report, tell
from controller.client import Client


def command(
    entry: Annotated[
        str | None,
        typer.Argument(help="A policy file, or FILE.py:NAME; by default what you deployed."),
    ] = None,
    episodes: Annotated[int, typer.Option(help="How many to play.")] = 20,
    seconds: Annotated[
        float | None, typer.Option(help="Of each: 10 for balance, 25 for swing-up, 20 for crane.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for the runs; by default new.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="A Python controller's: balance, swing-up or crane.")
    ] = None,
    swing_up: SwingUp = False,
    force: SkipRehearsal = False,
    address: ServiceAddress = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Play episodes on the service's plant, each from rest, and judge them as `eval` does."""
    from controller.experiments.trials import trial
    from controller.user_code import printing_aside

    announce_compiling()
    with Client(address, key) as client, printing_aside():
        result = trial(
            client,
            entry,
            task=task,
            episodes=episodes,
            seconds=seconds,
            folder=output,
            swing_up=swing_up,
            force=force,
            tell=tell,
        )
    report(result.values(), as_json, repr(result))
    if result.cut_short:
        raise RuntimeError(f"the trial was cut short: {result.cut_short}")
