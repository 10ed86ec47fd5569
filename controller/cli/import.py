import re
from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json, RigName
from controller.cli.output import progress
from controller.cli.train import hand_over
from sim.rig_file import DEFAULT, load_rig


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The policy file to write.")],
    gains: Annotated[
        str,
        typer.Option(metavar="K1,K2,K3,K4", help="u = k · (x, x_dot, theta, theta_dot), up to ±1."),
    ],
    rig: RigName = DEFAULT,
    as_json: Json = False,
) -> None:
    """Make a policy of your own gains, judge it, and write its file."""
    from policies import training
    from policies.destination import Destination
    from policies.exchange.gains import from_gains, remedies

    destination = Destination(output)
    with progress("Judging"):
        policy = from_gains(_numbers(gains), load_rig(rig))
        shortfall = None if training.passes(policy) else training.failure(policy, remedies(policy))
    hand_over(policy, destination, shortfall, as_json)


def _numbers(text: str) -> list[float]:
    """As typed, or as MATLAB and numpy print them."""
    words = re.findall(r"[^\s,;\[\]()]+", text.replace("\N{MINUS SIGN}", "-"))
    try:
        return [float(word) for word in words]
    except ValueError:
        raise ValueError(f"--gains takes four numbers, such as 2,4,11,2, not {text!r}") from None
