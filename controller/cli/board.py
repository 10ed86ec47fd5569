"""The commands that find a board and give it its firmware."""

import contextlib
import math
from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json
from controller.cli.output import report, tell


def ports(
    watch: Annotated[
        bool, typer.Option("--watch", help="Show live counts and switches, with the motor off.")
    ] = False,
    port: Annotated[
        str | None, typer.Option(help="The device to watch; by default the only board.")
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0, help="How long to watch.", show_default="until Ctrl-C")
    ] = math.inf,
    as_json: Json = False,
) -> None:
    """List the USB serial ports, or watch a board's inputs."""
    from firmware_bridge.board import Board
    from firmware_bridge.inputs import watch_inputs
    from firmware_bridge.port import only_board, usb_ports

    if not (watch or port):
        ports = usb_ports()
        rows = {p.device: p.description + (f" ({p.maker})" if p.maker else "") for p in ports}
        none = "No USB serial port found. Plug the board in, with a cable that carries data."
        report({"ports": [p._asdict() for p in ports]}, as_json, rows or none)
        return
    tell("Move the cart, turn the pole and press each switch. Ctrl-C ends this.")
    last = None
    with contextlib.suppress(KeyboardInterrupt):
        for last in watch_inputs(Board(port or only_board()), seconds):
            if not as_json:
                report({}, False, str(last))
    if as_json:
        report(last._asdict() if last else {}, True, "")


def flash(
    port: Annotated[
        str | None, typer.Option(help="The board's serial device; by default the only board.")
    ] = None,
    rig: Annotated[
        str | None,
        typer.Option(help="Build for this rig file's chip and pins; by default the usual Uno."),
    ] = None,
    sketch: Annotated[
        Path | None, typer.Option(help="Write a folder for the Arduino IDE, and upload nothing.")
    ] = None,
    build_only: Annotated[
        bool, typer.Option("--build-only", help="Build the image, and upload nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Build the firmware for your wiring, and upload it. Switch the motor's power off first."""
    from controller.plants.serial.builds import build_in
    from controller.sketch import save_sketch
    from firmware_bridge.build import GENERIC
    from firmware_bridge.port import only_board
    from firmware_bridge.toolchain import firmware_image, upload

    build = build_in(rig) if rig else GENERIC
    values = {"image": None, "port": None, "sketch": None, "built_for": build.description}
    if sketch:
        file = save_sketch(build, sketch)
        words = f"Open {file} in the Arduino IDE, choose your board, and upload."
        report(values | {"sketch": str(file)}, as_json, words)
        return
    values["image"] = image = str(firmware_image(build))
    if build_only:
        report(values, as_json, image)
        return
    port = port or only_board()
    tell(f"Uploading to {port}; a Nano with the older bootloader takes half a minute.")
    upload(port, build)
    words = f"Flashed. Try the wiring with `cartpole ports --watch --port {port}`."
    report(values | {"port": port}, as_json, words)
