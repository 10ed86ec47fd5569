"""What each order does to the loop, and who may give it."""

import math
from collections.abc import Callable

from controller.errors import Refused
from controller.loop.drivers import DriverCount, driver_of
from controller.loop.loop import Loop, Tick
from controller.loop.modes import Mode
from controller.loop.pilots import agent, policy
from controller.loop.pilots.centring import centre
from controller.loop.pilots.experiment import experiment
from controller.loop.pilots.pilot import Leg
from controller.loop.pilots.policy import Deployed, Slots
from sim.rig import Rig

OFF_CENTRE = 0.06  # of the travel, beyond which a run begins by centring the cart
LOCAL = "this computer"  # who gives the orders that need no key; no key can have this name


class Orders:
    """Each order takes effect at once or raises. A flight belongs to whoever began it.

    A flight that is given a `tether` ends when that is cut, unless it has been released first.
    """

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.slots = Slots()
        self._owner = LOCAL
        self._agent: agent.Agent | None = None
        self._tether: str | None = None
        self._run_name: str | None = None
        self._count = DriverCount()

    def tick(self, attend: Callable[[], object] = lambda: None) -> Tick:
        """One tick of the loop, with who and what was flying added to its record."""
        record, active, busy = self.loop.tick(attend), self.slots.active, self.loop.mode.busy
        record["policy"] = active and active.id
        record["policy_name"] = active and active.name
        record["previous_policy"] = self.slots.previous and self.slots.previous.id
        record["owner"] = self._owner if busy else None
        record["run_name"] = self._run_name
        record["driver"] = driver_of(record["acting"], self._agent is not None)
        self._count.add(record["driver"], record["braked"])
        record |= self._count.values()
        if self._agent and busy:
            expected = self.loop.estimator.predict(self.loop.senses.state, record["u"])
            record["agent_state"] = list(expected)
        return record

    def deploy(self, deployed: Deployed, by: str = LOCAL) -> None:
        self._require_swappable(deployed, by)
        if self.slots.active and self.slots.active.id != deployed.id:
            self.slots.previous = self.slots.active
        self.slots.active = deployed
        self.loop.tell(f"{by} deployed {deployed.name} ({deployed.id})")

    def rollback(self, to: str | None = None, by: str = LOCAL) -> None:
        """With `to`, the id of the policy that is wanted, asking twice is the same as once."""
        self.require_owner(by)
        if self.slots.active and self.slots.active.id == to:
            return
        if not (previous := self.slots.previous):
            raise Refused("there is no earlier policy to roll back to")
        if to not in (None, previous.id):
            raise Refused(
                f"the policy before this one, {previous.name}, has the id {previous.id}, not {to}; "
                "give that id, or deploy the one that you want"
            )
        self._require_swappable(previous, by)
        self.slots.active, self.slots.previous = previous, self.slots.active
        self.loop.tell(f"{by} rolled back to {previous.name} ({previous.id})")

    def home(self, by: str = LOCAL, tether: str | None = None) -> None:
        self._require_idle(by)
        self._fly(by, tether, "homing", Leg(Mode.HOMING, self.loop.plant.home(self.loop.senses)))

    def start(
        self,
        seconds: float | None = None,
        explore: bool = False,
        name: str | None = None,
        by: str = LOCAL,
        tether: str | None = None,
    ) -> None:
        senses, slots, centring = self.loop.senses, self.slots, self._centring(by)
        if slots.active is None:
            raise Refused("no policy is deployed; run `cartpole deploy FILE` first")
        waiting = policy.wait_for_pole(senses, slots.active.task)
        running = policy.follow(senses, slots, seconds or math.inf, explore)
        legs = *centring, Leg(Mode.WAITING, waiting), Leg(Mode.RUNNING, running)
        self._fly(by, tether, "a run", *legs, name=name)

    def start_agent(
        self,
        task: str,
        seconds: float | None = None,
        name: str | None = None,
        by: str = LOCAL,
        tether: str | None = None,
    ) -> None:
        senses, centring = self.loop.senses, self._centring(by)
        outsider = agent.Agent(task, tethered=tether is not None)
        self._fly(
            by,
            tether,
            "an agent's run",
            *centring,
            Leg(Mode.WAITING, agent.wait_for_agent(senses, outsider)),
            Leg(Mode.WAITING, policy.wait_for_pole(senses, task)),
            Leg(Mode.RUNNING, agent.obey(senses, outsider, self.slots, seconds or math.inf)),
            name=name,
        )
        self._agent = outsider

    def act(self, u: float, tick: int, by: str = LOCAL) -> None:
        self.require_owner(by)
        if not (self._agent and self.loop.mode.busy):
            raise Refused("no agent's run is under way; start one first")
        self._agent.heard = self.loop.senses.sample.time
        if tick == self.loop.senses.tick:
            self._agent.u, self._agent.answered = u, tick

    def experiment(self, by: str = LOCAL, tether: str | None = None) -> None:
        running = Leg(Mode.RUNNING, experiment(self.loop.senses))
        self._fly(by, tether, "an experiment", *self._centring(by), running)

    def adopt(self, rig: Rig, by: str = LOCAL) -> None:
        self._require_idle(by)
        self.loop.plant.believe(rig)
        self.loop.believe(rig)
        self.loop.tell(f"{by} updated the model of the rig")

    def stop(self, by: str = LOCAL) -> None:
        self.loop.stop(f"stopped by {by}")

    def cut(self, tether: str, reason: str) -> None:
        if tether == self._tether:
            self.loop.stop(reason)

    def release(self, tether: str) -> None:
        if tether == self._tether:
            if self._agent:
                raise Refused("an agent's run cannot go on without its agent")
            self._tether = None

    def reset(self, by: str = LOCAL) -> None:
        self.require_owner(by)
        if self.loop.mode is Mode.FAULT:
            self.loop.reset()
            self.loop.tell(f"{by} cleared the fault")

    def push(self, strength: float, by: str = LOCAL) -> None:
        self.require_owner(by)
        self.loop.plant.push(strength)
        self.loop.tell(f"{by} pushed the pole ({strength:+.2g})")

    def require_owner(self, by: str) -> None:
        if self.loop.mode.busy and by != self._owner:
            raise Refused(f"this run belongs to {self._owner}; wait for its end, or stop it")

    def _require_swappable(self, deployed: Deployed, by: str) -> None:
        """Someone who was asked to lift the pole must not meet a swing."""
        self.require_owner(by)
        before_run = self.loop.mode in (Mode.HOMING, Mode.WAITING)
        if before_run and self.slots.active and self.slots.active.task != deployed.task:
            raise Refused(
                f"the task cannot change while the rig is {self.loop.mode}; stop it first"
            )

    def _require_idle(self, by: str) -> None:
        self.require_owner(by)
        if fault := self.loop.fault:
            raise Refused(f"there is a fault: {fault} (`cartpole reset` clears it)")
        if self.loop.mode.busy:
            raise Refused(f"the rig is already {self.loop.mode}; run `cartpole stop` first")

    def _centring(self, by: str) -> list[Leg]:
        """See that a run may begin, and give the leg that it needs first, if any."""
        self._require_idle(by)
        if not self.loop.plant.homed:
            raise Refused("the cart is not homed; run `cartpole home` first")
        senses = self.loop.senses
        far = abs(senses.state.x) > OFF_CENTRE * senses.rig.cart.travel
        return [Leg(Mode.HOMING, centre(senses))] if far else []

    def _fly(
        self, by: str, tether: str | None, what: str, *legs: Leg, name: str | None = None
    ) -> None:
        self._owner, self._tether, self._agent = by, tether, None
        self._run_name, self._count = name or None, DriverCount()
        self.loop.tell(f"{by} began {what}")
        self.loop.fly(*legs)
