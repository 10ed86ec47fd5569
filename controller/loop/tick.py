"""The record of one tick, as the loop makes it, the service sends it and a recording stores it.

docs/reference/protocol.md says what each field holds. A later field needs a default, so that old
files open. A tick is in the user's units and words, so an arm's x is in rad.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from controller.loop.events import Event
from controller.loop.modes import Mode
from sim.rig import Rig

# Who may be in command. The fallback is the policy, covering for a late agent.
COMMANDERS = ("policy", "agent", "fallback")

Finite = Annotated[float, Meta(ge=-1e308, le=1e308)]
Four = tuple[float, float, float, float]
Counts = dict[str, int]


def no_commands() -> Counts:
    return dict.fromkeys(COMMANDERS, 0)


# No message refers to itself, so the garbage collector need not spend time on them.
class TickSample(Struct, frozen=True, kw_only=True, gc=False):
    x: Annotated[float, Meta(description="m or rad, as measured")]
    theta: Annotated[float, Meta(description="rad, as measured")]
    u: Annotated[float, Meta(description="what the motor is sent from this instant")]
    rates: Annotated[tuple[float, float] | None, Meta(description="if it has no encoders")] = None
    missed: Annotated[int, Meta(ge=0, description="ticks unread since the last sample")]
    fresh: Annotated[bool, Meta(description="the origin or the zero has moved")]
    raw: Annotated[Counts, Meta(description="the board's own numbers")]


class Tick(Struct, frozen=True, kw_only=True, gc=False):
    tick: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    time: Annotated[float, Meta(ge=0, lt=1e10, description="s on the plant's clock")]
    state: Annotated[Four, Meta(description="x, x_dot, theta, theta_dot")]
    u: Annotated[float, Meta(description="the command, as a share of the motor's effort")]
    compensated: Annotated[float | None, Meta(description="u, if there is a dead zone")] = None
    mode: Mode
    sample: TickSample
    estimator: Annotated[list[float], Meta(min_length=5, description="the state now, zero, queue")]
    free: Annotated[bool, Meta(description="no hand is on the pole")]
    acting: Annotated[str | None, Meta(description="policy or agent")] = None
    noise: Annotated[float, Meta(description="added to the policy's command")]
    target: Annotated[float, Meta(description="the x that `move` asked for")] = 0.0
    reference: Annotated[float, Meta(description="on its way there; the policy's x = 0")] = 0.0
    tap: Annotated[float | None, Meta(description="a push on a simulated pole")] = None
    pulse: Annotated[float | None, Meta(description="added by a push through the motor")] = None
    braked: bool
    late_ms: Finite
    compute_ms: Finite
    missed: Annotated[int, Meta(description="since the service began")]
    link: Annotated[Counts, Meta(description="counts of what went wrong on the serial link")]
    homed: bool
    changed: Annotated[dict[str, float], Meta(description="as ratios to the rig file")] = {}
    fault: str | None = None
    remedy: str | None = None
    note: str | None = None
    flight: Annotated[int, Meta(description="the number of the present or last run")]
    outcome: str | None = None
    succeeded: bool
    happened: list[Event] = []
    task: Annotated[str | None, Meta(description="of the run under way, if it has one")] = None
    awaits: Annotated[str | None, Meta(description="agent or pole, while it waits")] = None
    doing: Annotated[str | None, Meta(description="calming, raising or remeasuring")] = None
    up_for: Annotated[float, Meta(description="s for which a run has had the pole in hand")] = 0.0
    policy: str | None = None
    policy_name: str | None = None
    previous_policy: str | None = None
    owner: str | None = None
    run_name: str | None = None
    drivers: Annotated[Counts, Meta(description="the run's ticks so far")] = field(
        default_factory=no_commands
    )
    overridden: Annotated[int, Meta(description="of those, the ones braked")] = 0
    unanswered: Annotated[int, Meta(description="the run's ticks with a late agent")] = 0
    agent_state: Annotated[Four | None, Meta(description="the state that an agent answers")] = None

    @property
    def driver(self) -> str | None:
        """The commander, under the name that the protocol gives it."""
        return commander_of(self.acting, in_agents_run=self.agent_state is not None)

    @property
    def events(self) -> list[str]:
        """What happened, in words."""
        return [event.text for event in self.happened]

    @property
    def sent(self) -> float:
        """This tick's command, as the motor gets it."""
        return self.u if self.compensated is None else self.compensated

    def applied(self, delay: int) -> float:
        """What the motor gets from this tick until the next, on a rig with this delay."""
        return self.sample.u if delay else self.sent

    def log_row(self, rig: Rig) -> tuple[float, float, float, float, float]:
        """The columns of a `sim.log.Log`: time, x in metres, theta, u and command."""
        x, theta = rig.axis.metres * self.sample.x, self.sample.theta
        return self.time, x, theta, self.applied(rig.loop.delay), self.sent

    def scaled(self, factor: float) -> "Tick":
        """With each x and its speed multiplied by this. `axis.metres` gives the model's."""
        if factor == 1:
            return self
        from sim.dynamics import State  # slow to load

        rates = self.sample.rates and (factor * self.sample.rates[0], self.sample.rates[1])
        return replace(
            self,
            state=State(*self.state).scaled(factor),
            sample=replace(self.sample, x=factor * self.sample.x, rates=rates),
            estimator=[*State(*self.estimator[:4]).scaled(factor), *self.estimator[4:]],
            target=round(factor * self.target, 14),  # so that it reads as it was typed
            reference=round(factor * self.reference, 14),
            agent_state=self.agent_state and State(*self.agent_state).scaled(factor),
        )

    def values(self) -> dict[str, Any]:
        """As it is sent and recorded."""
        values = asdict(self) | {"sample": asdict(self.sample), "driver": self.driver}
        values |= {"events": self.events, "happened": [each.values() for each in self.happened]}
        if self.agent_state is None:
            del values["agent_state"]
        return values


def commander_of(acting: str | None, in_agents_run: bool) -> str | None:
    """`acting` says whose command it was. In an agent's run, a policy acts only as the fallback."""
    return "fallback" if acting == "policy" and in_agents_run else acting
