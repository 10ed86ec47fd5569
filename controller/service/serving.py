"""Starting the service's parts, and ending them in order."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import msgpack
import numpy as np

from controller import host
from controller.address import Address
from controller.loop.orders import Stop
from controller.loop.tick import Tick
from controller.recording.recorder import Recorder
from controller.service.endpoint import Endpoint, KeyedEndpoint
from controller.service.handler import Handler
from controller.service.keys import Keyring
from controller.service.loop_link import LoopLink
from policies.evaluation import evaluate
from policies.policy import Policy
from policies.rules.gains import Gains
from sim.rig import Rig
from sim.rig_file import parse_rig, rig_text

Ready = Callable[[Tick, bool], object]  # given the first tick, and whether the loop is real-time


def serve(
    rig_source: str,
    port: str | None,
    addresses: Sequence[Address],
    record: Path | None,
    on_ready: Ready,
    on_event: Callable[[str], object],
) -> None:
    """Serve until a signal comes. However this ends, the motor is off and the loop is gone."""
    text = rig_text(rig_source)
    rig = parse_rig(text, rig_source)
    # ZeroMQ needs a selector, which is not the default on every platform.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner, ExitStack() as parts:
        endpoints = [parts.enter_context(closing(_endpoint(address))) for address in addresses]
        plant = "simulated" if port is None else "serial"
        recorder = parts.enter_context(closing(Recorder(record, rig, plant)))
        link = parts.enter_context(closing(LoopLink(rig, port)))
        link.wait_for_plant()
        _warm_up_rehearsal(rig)
        handler = Handler(link, recorder, text, port)

        def on_tick(tick: Tick) -> None:
            packed = msgpack.packb(tick.values())
            for endpoint in endpoints:
                endpoint.publish(packed)
            recorder.use_rig(link.rig)
            recorder.add_tick(tick)
            handler.history.add(tick)
            for event in tick.events:
                on_event(event)

        runner.run(_run(link, handler, endpoints, on_tick, on_ready))


async def _run(
    link: LoopLink,
    handler: Handler,
    endpoints: Sequence[Endpoint],
    on_tick: Callable[[Tick], object],
    on_ready: Ready,
) -> None:
    events, ending = asyncio.get_running_loop(), asyncio.Event()
    signals = signal.SIGTERM, *host.terminal_signals()
    for number in signals:
        signal.signal(number, lambda *_: events.call_soon_threadsafe(ending.set))

    async def answer_requests() -> None:
        await link.ready.wait()
        on_ready(link.latest, link.real_time)
        await asyncio.gather(*(e.serve(partial(handler.answer, e.telemetry)) for e in endpoints))

    ticking, answering = map(asyncio.create_task, (link.run(on_tick), answer_requests()))
    try:
        waited = ticking, answering, asyncio.create_task(ending.wait())
        done, _ = await asyncio.wait(waited, return_when=asyncio.FIRST_COMPLETED)
        if not ending.is_set():
            done.pop().result()
        answering.cancel()
        if link.ready.is_set():  # so that the recording says why the run ended
            stopping = asyncio.create_task(link.ask(Stop(), by="the service's shutdown"))
            await asyncio.wait(
                [ticking, stopping], timeout=0.5, return_when=asyncio.FIRST_COMPLETED
            )
    finally:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)  # what is left is brief, and must be finished
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, ticking, return_exceptions=True)


def _endpoint(address: Address) -> Endpoint:
    return Endpoint(address) if address.port is None else KeyedEndpoint(address, Keyring())


def _warm_up_rehearsal(rig: Rig) -> None:
    evaluate(Policy("", "balance", rig, Gains(), np.zeros(4)), episodes=1)
