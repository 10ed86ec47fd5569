"""The loop's own process. It takes orders from the service, and never waits for it."""

import gc
import signal
import sys
import time
from contextlib import closing, suppress

import numpy as np

from controller import host
from controller.errors import Fault, Refused, refusal_of
from controller.loop import orders
from controller.loop.channel import SILENCE, Answer, Channel, News, SentOrder, first_message
from controller.loop.clock import Clock
from controller.loop.dispatcher import Dispatcher
from controller.loop.loop import Loop
from controller.loop.pilots.policy import Deployed
from controller.plants.choice import PlantChoice
from controller.plants.simulated import instant_loop
from policies.rules import kinds
from policies.rules.gains import Gains
from sim import jit
from sim.flaws import Flaws
from sim.rig import Rig

TOO_LATE = "the loop was not responding, and the request was not carried out; ask again"


class Listener:
    """Takes each tick's orders from the channel, and sends back the tick with their answers."""

    def __init__(self, channel: Channel, loop: Loop, real_time: bool) -> None:
        self._channel, self._loop, self._dispatcher = channel, loop, Dispatcher(loop)
        self._heard = self._listened = time.perf_counter()
        self._answers: list[Answer] = []
        self._real_time = real_time
        self._run_began: float | None = None

    def tick(self) -> None:
        loop = self._loop
        runs, self._answers = loop.runs, []
        tick = loop.tick(self._take_orders)
        if tick.flight != runs:
            self._run_began = self._listened
        news = News(
            tick=tick,
            answers=self._answers,
            real_time=self._real_time,
            run_began=self._run_began,
            stopped_by=loop.run.stopped_by,
            chosen=self._dispatcher.choices.latest,
            served=self._dispatcher.choices.served,
            policy_task=loop.slots.active.task if loop.slots.active else None,
            previous_policy_name=loop.slots.previous.name if loop.slots.previous else None,
        )
        self._channel.send(news, droppable=not self._answers)

    def _take_orders(self) -> None:
        loop, stalled = self._loop, time.perf_counter() - self._listened > SILENCE
        for sent in self._channel.receive():
            self._heard = time.perf_counter()
            if sent:
                self._answers.append((sent.number, self._answer(sent)))
        self._listened = time.perf_counter()
        if (stalled or self._listened - self._heard > SILENCE) and loop.mode.busy:
            cause = "the loop stalled" if stalled else "the service stopped responding"
            remedy = "see that the computer is not overloaded, then run `cartpole reset`"
            loop.fail(loop.senses.sample.fault or Fault(cause, remedy))

    def _answer(self, sent: SentOrder) -> dict[str, object] | None:
        stops = sent.order.op in ("stop", "cut", "lose")
        if not stops and time.perf_counter() - sent.at > SILENCE:
            return refusal_of(Refused(TOO_LATE))
        try:
            self._dispatcher.obey(sent.order, sent.by)
        except (Refused, Fault) as refusal:
            return refusal_of(refusal)
        return None


def warm_up(rig: Rig, flaws: Flaws) -> None:
    """Make a pretended run, so that all is compiled before a motor is enabled."""
    kinds.compile_every_kind()
    dispatcher = Dispatcher(loop := instant_loop(rig, flaws))
    dispatcher.deploy(Deployed("", "", "balance", Gains().rule(np.zeros(4))))
    dispatcher.obey(orders.Push(strength=0.1))
    dispatcher.obey(orders.Start(seconds=0.1, explore=True))
    while loop.mode.busy:
        loop.tick()
    dispatcher.obey(orders.Routine(op="home"))
    loop.tick()
    jit.freeze()


def main() -> None:
    host.leave_terminal_to_parent()
    host.ask_for_fine_timers()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    connection = host.parent_socket()
    if not (setup := first_message(connection)):
        return
    channel, clock = Channel(connection), Clock()
    rig, choice = Rig.model_validate(setup["rig"]), PlantChoice.model_validate(setup["plant"])
    try:
        plant = choice.open(rig, clock, meanwhile=channel.receive)  # raises if the service ends
    except (ValueError, RuntimeError, OSError) as error:
        channel.send(refusal_of(error))
        return
    with closing(plant):
        channel.send({})
        warm_up(rig, choice.flaws)
        gc.collect()
        gc.freeze()  # later collections then have almost nothing to look at
        real_time = host.ask_for_real_time()
        listener = Listener(channel, Loop(plant, rig, clock), real_time)
        while True:
            listener.tick()


if __name__ == "__main__":
    with suppress(ConnectionError):
        main()
