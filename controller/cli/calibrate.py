from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json
from controller.cli.output import announce_compiling, report, tell


class Terminal:
    def ask(self, question: str, default: str | None) -> str:
        return str(typer.prompt(question, default, err=True))

    def wait(self, request: str) -> None:
        typer.prompt(f"{request}. Then press Enter", "", show_default=False, err=True)

    def tell(self, text: str) -> None:
        tell(text)


def command(
    rig: Annotated[Path, typer.Option(help="The rig file to make or complete.")],
    port: Annotated[str, typer.Option(help="The board's serial device.")],
    yes: Annotated[
        bool, typer.Option("--yes", help="Ask nothing; if it was calibrated, need no hand either.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Measure a physical cart, by hand and then by its motor, and write its rig file."""
    from controller.calibration.procedure import calibrate
    from controller.calibration.verdict import verdict
    from firmware_bridge.board import Board
    from sim.files.outputs import check_ending
    from sim.rig_file import RIG_ENDINGS

    check_ending(rig, "a rig file", RIG_ENDINGS)
    announce_compiling()
    done = calibrate(rig, Board(port), Terminal(), ask=not yes)
    backup = done.backup and str(done.backup)
    values = {"file": str(rig), "backup": backup, "rig": done.rig.values()}
    kept = f"The old file is kept as {backup}.\n" if backup else ""
    report(values, as_json, kept + verdict(done.rig, rig, port))
