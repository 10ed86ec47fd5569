"""One simulated episode, run by the real loop and recorded."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from controller.loop import events
from controller.loop.clock import InstantClock
from controller.loop.loop import Loop
from controller.loop.modes import Trigger
from controller.loop.pilots.pilot import Abandoned, Phase, Pilot, Senses
from controller.loop.pilots.policy import Deployed, ask
from controller.plants.simulated import PosedWorld, SimulatedPlant
from controller.recording.reader import Recording
from controller.recording.signature import SUFFIX
from controller.recording.writer import save
from policies.policy import Policy
from policies.python_controller import Act, PythonController
from policies.rollout import Conditions, push_interval
from sim import dynamics, tasks
from sim.files.outputs import Kind, check_output
from sim.files.storage import drafting
from sim.rig import Rig
from sim.rng import Rng, seeded, within
from sim.world import World

EPISODE = "episode"
_FAILURES = {tasks.POLE_DOWN: "the pole fell", tasks.OUT_OF_TRACK: "the track ran out"}


def record_episode(
    path: str | Path,
    judged: Policy | PythonController,
    rig: Rig,
    conditions: Conditions,
    seed: int,
    task_name: str = "balance",
) -> None:
    """The start and the randomised rig are those of the evaluation's first episode."""
    check_output(path := Path(path), EPISODE_FILE)
    task, rng, clock = tasks.task_of(task_name, rig), seeded(seed), InstantClock()
    episode = conditions.episode(task, dynamics.physics_of(rig), rig.encoders is not None, rng)
    world = PosedWorld(rig, episode.start, conditions.lag)
    world.physics = episode.physics
    loop = Loop(SimulatedPlant(world, clock, episode.zero_error), rig, clock)
    about, attached = {"began": EPISODE}, {}
    if isinstance(judged, Policy):
        name = f"{judged.algorithm} for {judged.rig.name}"
        loop.slots.active = deployed = Deployed(judged.id, name, task_name, judged.rule)
        answer, attached[judged.id] = partial(ask, loop.senses, deployed), judged.encoded
    else:
        answer, about["run_name"] = partial(_ask, loop.senses, judged.begin(rig)), judged.name
    pilot = _attempt(loop, world, answer, task, conditions.push, rng)
    with drafting(path) as draft:
        save(draft, rig, loop.carry_out(Phase(Trigger.DRIVE, pilot)), attached, **about)


def _ask(senses: Senses, act: Act) -> float:
    senses.acting = "agent"
    return act(senses.seen)


def _is_episode(path: Path) -> bool:
    """Such a recording can be made again, so it alone may be replaced."""
    try:
        return Recording(path).about.began == EPISODE
    except ValueError:
        return False


EPISODE_FILE = Kind("a simulated episode", (SUFFIX,), _is_episode)


def _attempt(
    loop: Loop, world: World, answer: Callable[[], float], task: tasks.Task, push: float, rng: Rng
) -> Pilot:
    interval = push_interval(world.rig)
    for step in range(1, task.steps + 1):
        if push and step % interval == 0:
            loop.push(strength := within(rng, float(push)))
            loop.tell(events.Event(events.Kind.PUSHED, value=strength))
        yield answer()
        ending = tasks.OUT_OF_TRACK if world.impact else task.ending(world.state, step)
        if ending != tasks.TIME:
            raise Abandoned(_FAILURES[ending])
    return "the time was up"
