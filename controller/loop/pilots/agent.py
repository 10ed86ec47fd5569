"""An agent outside the service, with a deployed policy for its task as its safety net.

Each tick the agent is shown the state expected at the next. It has one period to answer, and so
meets the same delay as it did in simulation.
"""

from dataclasses import dataclass

from controller.loop.pilots.pilot import Abandoned, Pilot, Senses
from controller.loop.pilots.policy import Slots, ask
from sim.rig import FALLEN
from sim.takeover import why_let_go

FIRST_ANSWER = 10.0  # s
LONGEST_SILENCE = 5.0  # s, after which an agent with no tether is taken for dead
HELD = "the agent is late, so its last command is held"


@dataclass
class Agent:
    task: str
    tethered: bool = False  # then the service knows whether it lives
    hold: float = 0.0  # s for which its last command stands, if it is late and has no fallback
    heard: float = 0.0  # s on the plant's clock, when its last command came, late or not
    u: float = 0.0
    answered: int = -2  # the tick that `u` answers
    joined: bool = False  # it has answered in time at least once
    unanswered: int = 0  # ticks for which it was late

    def on_time(self, senses: Senses) -> bool:
        return self.answered == senses.tick - 1


def wait_for_agent(senses: Senses, agent: Agent) -> Pilot:
    for _ in senses.lasting(FIRST_ANSWER):
        if agent.on_time(senses):
            agent.joined = True
            return "the agent answered"
        senses.note = "waiting for the agent's first command"
        yield 0.0
    raise Abandoned(f"the agent sent no command in time for {FIRST_ANSWER:.0f} s")


def obey(senses: Senses, agent: Agent, slots: Slots, seconds: float) -> Pilot:
    """Only a policy for the agent's own task may stand in for it."""
    in_hand = senses.sample.time  # when the agent last drove, or the pole was last up
    covered = False  # the agent was late for the last command
    for _ in senses.lasting(seconds):
        late, now = not agent.on_time(senses), senses.sample.time
        if not late or senses.lean < FALLEN:
            in_hand = now
        if reason := why_let_go(agent.task, senses.state, down_for=now - in_hand):
            raise Abandoned(f"{reason} while the agent was late" if covered else reason)
        covered = late
        agent.unanswered += late
        if not late:
            senses.acting, senses.note = "agent", None
            yield agent.u
        elif not agent.tethered and now - agent.heard > LONGEST_SILENCE:
            raise Abandoned(f"the agent sent nothing for {LONGEST_SILENCE:.0f} s")
        elif slots.active and slots.active.task == agent.task:
            yield ask(senses, slots.active)
        elif (senses.tick - 1 - agent.answered) * senses.rig.loop.period <= agent.hold + 1e-9:
            senses.acting, senses.note = "agent", HELD
            yield agent.u
        else:
            raise Abandoned(
                f"the agent was late, and no policy for {agent.task} is deployed to take over"
            )
    return "the time was up"
