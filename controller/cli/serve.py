from pathlib import Path
from typing import Annotated

import typer

from controller.address import default_address, parse_address
from controller.cli.options import FlawSpecs
from controller.cli.output import announce_compiling, teller


def command(
    rig: Annotated[
        str | None, typer.Option(help="A shipped rig's name, or a rig file; by default pendule-pi.")
    ] = None,
    port: Annotated[
        str | None, typer.Option(help="The board's serial device; without it, a simulated cart.")
    ] = None,
    plant: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="A plant of your own, as a class.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(help="A policy file to deploy at once; nothing moves yet.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(help="The folder for recordings; by default your data folder.")
    ] = None,
    address: Annotated[
        list[str] | None, typer.Option(help="ipc:///PATH or tcp://HOST:PORT; may repeat.")
    ] = None,
    local: Annotated[
        bool, typer.Option("--local", help="Listen at the default address too, for no key.")
    ] = False,
    flaw: FlawSpecs = None,
) -> None:
    """Run the loop, and take requests until Ctrl-C."""
    if "" in (port, plant):  # as from an unset variable, which must not mean a simulated cart
        raise ValueError("--port or --plant is empty; give it a value, or leave it out")
    if plant and (port or flaw):
        raise ValueError("--plant is the whole plant, so leave out --port and --flaw")
    if port and not rig:
        raise ValueError("--port needs --rig: the file that `cartpole calibrate` wrote")
    if port and flaw:
        raise ValueError(
            "--flaw is for a simulated cart; with --port, give it to `cartpole emulate`"
        )
    given = [*(address or [""]), *([default_address()] if local else [])]
    addresses = list(dict.fromkeys(map(parse_address, given)))

    from controller.plants.choice import PlantChoice
    from controller.service.serving import serve
    from sim.flaws import parse_flaws
    from sim.rig_file import DEFAULT, load_rig

    flaws = parse_flaws(flaw or [], load_rig(rig or DEFAULT), emulated=False)
    choice = PlantChoice(code=plant, port=port, flaws=flaws)
    announce_compiling()
    serve(
        rig or DEFAULT,
        choice,
        policy_file=policy,
        addresses=addresses,
        record=record,
        say=teller(),
    )
