"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
SkipRehearsal = Annotated[bool, Option("--force", help="Skip the rehearsal.")]
RigName = Annotated[str, Option("--rig", help="A shipped rig's name, or a rig file.")]
Seed = Annotated[int, Option("--seed", help="The same seed gives the same result.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; may repeat.")
]
ServiceAddress = Annotated[
    str | None,
    Option("--address", envvar="CARTPOLE_ADDRESS", help="ipc:///PATH or tcp://HOST:PORT."),
]
Key = Annotated[
    Path | None, Option("--key", envvar="CARTPOLE_KEY", help="Your key file, for tcp://.")
]
FlawSpecs = Annotated[
    list[str] | None,
    Option(
        "--flaw",
        metavar="NAME=VALUE",
        help="Give the true machine a flaw, such as belt-hz=20, or all those of hobby; may repeat.",
    ),
]
SwingUp = Annotated[
    bool, Option("--swing-up", help="To balance, swing the pole up and wait for no hand.")
]


def numbers(option: str, typed: str) -> list[float]:
    try:
        return [float(number) for number in typed.replace(",", " ").split()]
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between, not {typed!r}") from None
