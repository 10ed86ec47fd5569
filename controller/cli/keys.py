from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json
from controller.cli.output import report
from controller.service.keys import Keyring

app = typer.Typer(help="Make, list and revoke keys for tcp://. Run it where the service runs.")

Name = Annotated[str, typer.Argument(help="Whose key it is.")]


@app.callback(invoke_without_command=True)
def default(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_keys(as_json)
    elif as_json:
        raise ValueError(f"put --json after `{context.invoked_subcommand}`")


@app.command()
def new(
    name: Name,
    role: Annotated[str, typer.Option(help="operate, or watch: only look and stop.")] = "operate",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default NAME.key.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Admit someone, and write the key file to hand to them."""
    output = output or Path(f"{name}.key")
    Keyring().new(name, role.lower(), output)
    text = f"Wrote {output}, a secret. Hand it to {name}, who names it with --key or CARTPOLE_KEY."
    report({"name": name, "role": role.lower(), "file": str(output)}, as_json, text)


@app.command("list")
def list_keys(as_json: Json = False) -> None:
    """List who is admitted."""
    holders = Keyring().holders().values()
    text = dict(holders) or "There are no keys; make one with `cartpole keys new NAME`."
    report({"keys": [holder._asdict() for holder in holders]}, as_json, text)


@app.command()
def revoke(name: Name, as_json: Json = False) -> None:
    """Shut someone out, from a running service too."""
    Keyring().revoke(name)
    report({"revoked": name}, as_json, f"Revoked {name}.")
