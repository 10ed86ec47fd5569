import re
from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json, RigName
from controller.cli.output import progress
from controller.cli.train import hand_over
from sim.rig_file import DEFAULT, load_rig

_GAINS = "--gains takes four numbers, such as 2,4,11,2"
_ACTIONS = "--actions takes a number for each score, such as -1,0,1"


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The policy file to write.")],
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[NET.onnx]", help="A network: the state in, and u or scores out."),
    ] = None,
    gains: Annotated[
        str | None,
        typer.Option(metavar="K1,K2,K3,K4", help="u = k · (x, x_dot, theta, theta_dot), up to ±1."),
    ] = None,
    actions: Annotated[
        str | None,
        typer.Option(
            metavar="U1,U2,...", help="The command for each of a network's scores; -1,1 for two."
        ),
    ] = None,
    rig_name: RigName = DEFAULT,
    task: Annotated[str, typer.Option(help="balance, or for a network swing-up.")] = "balance",
    as_json: Json = False,
) -> None:
    """Make a policy of your own gains or network, judge it, and write its file."""
    from policies import training
    from policies.destination import Destination
    from policies.exchange import gains as linear
    from policies.exchange import network

    if (file is None) == (gains is None):
        raise ValueError("give either an ONNX file or --gains K1,K2,K3,K4, with no spaces")
    if gains is not None and task != "balance":
        raise ValueError("four gains can only balance; leave out --task")
    if gains is not None and actions is not None:
        raise ValueError("--actions is for a network's scores; leave it out")
    destination, rig = Destination(output), load_rig(rig_name)
    with progress("Judging") as update:
        if file:
            commands = None if actions is None else _numbers(actions, _ACTIONS)
            policy = network.from_onnx(file, rig, task, update, actions=commands)
            remedies = network.remedies
        else:
            policy = linear.from_gains(_numbers(gains or "", _GAINS), rig)
            remedies = linear.remedies
        shortfall = None if training.passes(policy) else training.failure(policy, remedies(policy))
    hand_over(policy, destination, shortfall, as_json)


def _numbers(text: str, wanted: str) -> list[float]:
    """As typed, or as MATLAB and numpy print them."""
    words = re.findall(r"[^\s,;\[\]()]+", text.replace("\N{MINUS SIGN}", "-"))
    try:
        return [float(word) for word in words]
    except ValueError:
        raise ValueError(f"{wanted}, not {text!r}") from None
