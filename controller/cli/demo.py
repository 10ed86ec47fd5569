import signal
import sys
from contextlib import ExitStack
from multiprocessing.pool import ThreadPool
from typing import Annotated

import typer

from controller import host
from controller.cli.options import FlawSpecs, Json, RigName
from controller.cli.output import announce_compiling, report, tell


def command(
    seconds: Annotated[float, typer.Option(min=0.1, max=86400, help="How long to balance.")] = 20.0,
    rig_name: RigName = "pendule-pi",
    swing_up: Annotated[
        bool, typer.Option("--swing-up/--lift", help="How the pole gets upright.")
    ] = True,
    emulated: Annotated[
        bool, typer.Option("--emulated", help="Drive the real firmware on an emulated chip.")
    ] = False,
    flaw: FlawSpecs = None,
    as_json: Json = False,
) -> None:
    """Train, serve, deploy over ZeroMQ, swing up, balance under pushes, and sum up."""
    from controller.cli.demo_run import perform, train_both
    from controller.cli.lab import Lab
    from controller.cli.live import live_view
    from sim import load_rig
    from sim.flaws import parse_flaws

    for number in {signal.SIGTERM, *host.terminal_signals()} - {signal.SIGINT}:
        signal.signal(number, lambda *_: sys.exit(1))  # so that the lab's folder is cleared away
    rig = load_rig(rig_name)
    parse_flaws(flaw or [], rig, emulated)  # so that a mistake is told before anything starts
    announce_compiling()
    with ExitStack() as stack:
        lab = Lab(rig_name, flaw or [], stack)
        if emulated:
            tell("Running the firmware on an emulated chip, and calibrating it: half a minute.")
            lab.emulate()
        else:
            lab.start_service()
        pool = stack.enter_context(ThreadPool(1))
        swinger, balancer = train_both(rig, swing_up, pool)
        if emulated:
            balancer.get()  # the emulator needs a core to itself
            if (calibrated := lab.calibrated_rig()).loop.period != rig.loop.period:
                swinger, balancer = train_both(calibrated, swing_up, pool)
                balancer.get()
            lab.start_service()
        client, page = lab.connect()
        tell(f"The service is up. Watch it at {page}")
        if emulated:
            tell("Homing.")
            client.home()
        show = stack.enter_context(live_view(rig))
        run = perform(client, swinger or balancer.get(), balancer, seconds, show)
    timing = run["timing"]
    text = {
        "swung up": f"in {run['rise_s']:.1f} s, by Q-learning" if swing_up else None,
        "balanced": f"for {run['seconds']:.1f} s, by LSPI; pushes: {run['pushes']}",
        "RMS angle": f"{run['rms_angle_deg']:.2f}°",
        "cart": f"within {100 * run['max_x']:.1f} cm of the centre",
        "ticks": f"{timing['ticks']:,}, {timing['missed']} missed",
        "at p99": f"{timing['late_p99_ms']:.2f} ms late, {timing['compute_p99_ms']:.2f} ms compute",
        "recorded in": run["recorder"]["folder"],
    }
    report(run, as_json, text)
