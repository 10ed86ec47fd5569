import math
from pathlib import Path
from typing import Annotated

import typer

from controller.cli.options import Json, Seed
from controller.cli.output import progress, report
from controller.cli.wording import evaluation_rows


def command(
    file: Annotated[Path, typer.Argument(help="A policy file.")],
    rig: Annotated[str | None, typer.Option(help="By default, the policy's own rig.")] = None,
    episodes: int = 1000,
    spread: Annotated[
        float, typer.Option(help="Vary each mass, length, force and friction by this fraction.")
    ] = 0.0,
    push: Annotated[float, typer.Option(help="Push the pole every 4 s, up to this hard.")] = 0.0,
    lag: Annotated[int, typer.Option(help="Ticks of delay unknown to the estimator.")] = 0,
    zero_error: Annotated[float, typer.Option(help="Degrees by which the zero is off.")] = 0.0,
    seed: Seed = 0,
    record: Annotated[Path | None, typer.Option(help="Write an episode as a recording.")] = None,
    as_json: Json = False,
) -> None:
    """Judge a policy in simulation, through its rig's encoders, estimator, delay and guard."""
    from policies import evaluation, load
    from policies.rollout import Conditions
    from sim import load_rig
    from sim.outputs import check_output

    with progress("Evaluating") as update:
        policy = load(file)
        world = load_rig(rig) if rig else policy.rig
        evaluation.check_period(policy, world)
        conditions = Conditions(spread, push, lag, math.radians(zero_error))
        if record:
            from controller.recording import episode

            check_output(record, episode.EPISODE_FILE)
        result = evaluation.evaluate(
            policy, world, episodes=episodes, seed=seed, progress=update, **conditions._asdict()
        ).model_dump()
        if record:
            episode.record_episode(record, policy, world, conditions, seed)
    report(result, as_json, {**evaluation_rows(result, policy.task), "recorded in": record})
