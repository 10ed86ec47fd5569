from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json, Key, ServiceAddress
from controller.cli.output import report, tell
from controller.client import Client


def command(
    name: Annotated[str | None, typer.Argument(help="A shipped rig, or a file to check.")] = None,
    from_service: Annotated[
        bool, typer.Option("--from-service", help="Print the service's rig file.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write it to this new file instead.")
    ] = None,
    address: ServiceAddress = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """List the shipped rigs, print one as a file to edit, or check a file as flash and serve do."""
    from sim.rig_file import SHIPPED, load_rig, parse_rig, rig_text

    if from_service and name:
        raise ValueError("name a rig or give --from-service, not both")
    if output and not (name or from_service):
        raise ValueError("name the rig to write, as in `cartpole rigs pendule-pi -o mine.toml`")
    if from_service:
        with Client(address, key) as client:
            text = client.rig()
    elif name:
        text = rig_text(name)
    else:
        about = {name: rig_text(name).splitlines()[0].removeprefix("# ") for name in SHIPPED}
        report({"rigs": [load_rig(name).values() for name in SHIPPED]}, as_json, about)
        return
    if name and name.lower() not in SHIPPED:
        from controller.calibration.checking import check_file

        values, notes = check_file(name)
        for note in notes:
            tell(note)
    else:
        values = parse_rig(text, name or "the service's rig").values()
    if output:
        _write(output, text)
    shown = f"Wrote {output}." if output else "\n".join(text.expandtabs().splitlines())
    report(values, as_json, shown)


def _write(path: Path, text: str) -> None:
    """Over no other rig file, since its numbers may have been measured."""
    from sim.files.outputs import Kind, check_output
    from sim.files.storage import write_whole

    content = text.encode()
    check_output(
        path, Kind("a copy of this rig", (".toml",), lambda old: old.read_bytes() == content)
    )
    write_whole(path, content)
