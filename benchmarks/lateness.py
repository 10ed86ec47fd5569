"""The full service, recording and watched, against a bare deadline loop at the same priority.

The two run at the same time, half a period apart, so that they meet the same disturbances.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np

from controller import host

PERIOD = 0.02


def bare(origin, ticks):
    """Prints how late each wake-up was, in ms."""
    host.ask_for_real_time()
    first, late = int((time.perf_counter() - origin) / PERIOD) + 2, []
    for tick in range(first, first + ticks):
        deadline = origin + tick * PERIOD
        time.sleep(max(deadline - time.perf_counter(), 0))
        late.append(1e3 * (time.perf_counter() - deadline))
    print(json.dumps(late))


def started(stack, *command):
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.terminate)
    return process


def compare(client, ticks, busy):
    with ExitStack() as stack:
        for _ in range(busy):
            started(stack, sys.executable, "-c", "while True: pass")
        telemetry = stack.enter_context(client.ticks(every=True))
        telemetry.next()
        phase = time.perf_counter()
        peer = started(stack, sys.executable, "-m", __spec__.name, "--bare", str(phase), str(ticks))
        rows = []
        for _ in range(ticks):
            tick = telemetry.next()
            lag = time.perf_counter() - tick["time"]
            rows.append((tick["late_ms"], tick["compute_ms"], lag, tick["missed"]))
        theirs = np.percentile(json.loads(peer.stdout.read()), 99)
    assert tick["mode"] == "running"
    late, compute, lag, missed = np.transpose(rows)
    ours, drift = np.percentile(late, 99), lag[-250:].min() - lag[:250].min()
    print(
        f"{busy} busy: p99 lateness {ours:.3f} ms, bare loop {theirs:.3f} ms, {ours / theirs:.2f}×;"
        f" drift {1e3 * drift:+.2f} ms; {missed[-1] - missed[0]:.0f} missed;"
        f" p99 compute {np.percentile(compute, 99):.3f} ms"
    )


def main(seconds):
    from benchmarks.pages import watched_run

    with watched_run() as (service, browser, url):
        browser.new_page().goto(url)
        for busy in (0, 2):
            compare(service.client, round(seconds / PERIOD), busy)
        print(f"the loop's memory: {service.loop_process.memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--bare", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.bare:
        bare(float(options.bare[0]) + PERIOD / 2, int(options.bare[1]))
    else:
        main(options.seconds)
