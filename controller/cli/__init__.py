"""The `cartpole` command. A subcommand is a line in `COMMANDS`."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from controller import host
from controller.cli.output import tell

if TYPE_CHECKING:
    import typer

# By the panels of `--help`: each one's MODULE:NAME here, a function or a Typer of several.
COMMANDS = {
    "Begin here": {
        "up": "up:command",
        "demo": "demo:command",
        "rigs": "rigs:command",
        "linearise": "linearise:command",
    },
    "Policies": {
        "train": "train:command",
        "import": "import:command",
        "eval": "eval:command",
        "compare": "compare:command",
        "show": "show:command",
        "sweep": "sweep:command",
        "study": "study:command",
    },
    "The service": {
        "serve": "serve:command",
        "deploy": "orders:deploy",
        "rollback": "orders:rollback",
        "home": "orders:home",
        "start": "orders:start",
        "stop": "stop:command",
        "reset": "orders:reset",
        "status": "status:command",
        "move": "orders:move",
        "push": "orders:push",
        "drive": "drive:command",
        "turn": "orders:turn",
        "monitor": "monitor:command",
        "keys": "keys:app",
    },
    "Experiments on the service's plant": {
        "trial": "trial:command",
        "bode": "bode:command",
    },
    "Recordings": {
        "recordings": "recordings:app",
        "plot": "analysis:plot",
        "export": "export:command",
        "replay": "analysis:replay",
        "identify": "identify:command",
    },
    "A physical cart": {
        "ports": "board:ports",
        "flash": "board:flash",
        "calibrate": "calibrate:command",
        "emulate": "emulate:command",
    },
}
SIGNED = {"move"}  # those whose argument may be negative: -0.2 must not be taken for an option


def build(only: str | None = None) -> "typer.Typer":
    """The application. Given a subcommand's name, it loads no other."""
    import typer

    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def cartpole(
        _: Annotated[
            bool, typer.Option("--version", help="Print the version.", callback=_print_version)
        ] = False,
    ) -> None:
        """Train a cart-pole policy, deploy it, and watch it balance."""

    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in [only] if only in panels else panels:
        command = _load(COMMANDS[panels[name]][name])
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panels[name])
        else:
            signed = {"ignore_unknown_options": name in SIGNED}
            app.command(name, rich_help_panel=panels[name], context_settings=signed)(command)
    return app


def _load(place: str) -> Any:
    module, name = place.split(":")
    return getattr(import_module(f"controller.cli.{module}"), name)


def _print_version(asked: bool) -> None:
    if asked:
        from sim.version import VERSION

        print(f"cartpole {VERSION}")
        sys.exit()


def main() -> None:
    """Exit 2 on bad input and 1 on any other failure, with the cause and no traceback."""
    host.write_utf8()
    try:
        if sys.argv[1:2] == ["stop"]:  # at once, without waiting for typer to load
            _load("stop:command")()
        else:
            build(*sys.argv[1:2])(prog_name="cartpole")
    except (ValueError, RuntimeError, OSError) as error:
        tell(f"error: {_in_words(error)}")
        sys.exit(2 if isinstance(error, ValueError) else 1)


def _in_words(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
