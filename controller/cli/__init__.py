"""The `cartpole` command. A subcommand is a module here, with a `command` or an `app`."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from controller import host
from controller.cli.output import tell

if TYPE_CHECKING:
    import typer

SHARED = {  # modules that hold several small subcommands, each a function of that name
    "orders": ("deploy", "rollback", "home", "start", "reset", "push", "move"),
    "analysis": ("plot", "replay"),
    "board": ("ports", "flash"),
}
COMMANDS = {
    "Begin here": ("demo", "rigs", "linearise"),
    "Policies": ("train", "import", "eval", "compare", "show", "sweep", "study"),
    "The service": (
        *("serve", "deploy", "rollback", "home", "start", "stop", "reset", "status"),
        *("move", "push", "drive", "monitor", "keys"),
    ),
    "Recordings": ("recordings", "plot", "export", "replay", "identify"),
    "A physical cart": ("ports", "flash", "calibrate", "emulate"),
}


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
        home = next((module for module, names in SHARED.items() if name in names), name)
        module = import_module(f"controller.cli.{home}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, rich_help_panel=panels[name])
        else:
            command = module.command if home == name else getattr(module, name)
            signed = {"ignore_unknown_options": name == "move"}  # or -0.2 would be an option
            app.command(name, rich_help_panel=panels[name], context_settings=signed)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from sim.version import VERSION

        print(f"cartpole {VERSION}")
        sys.exit()


def main() -> None:
    """Exit 2 on bad input and 1 on any other failure, with the cause and no traceback."""
    host.write_utf8()
    try:
        if sys.argv[1:2] == ["stop"]:
            import_module("controller.cli.stop").command()
        else:
            build(*sys.argv[1:2])(prog_name="cartpole")
    except (ValueError, RuntimeError, OSError) as error:
        tell(f"error: {_in_words(error)}")
        sys.exit(2 if isinstance(error, ValueError) else 1)


def _in_words(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
