"""The loop's lateness with five monitor pages open, one of them stalled, against none.

The two arms take turns in one run, so that whatever else the computer does falls on both.
"""

import json
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import typer
from playwright.sync_api import Browser, sync_playwright

import policies
from controller import Client
from harness.running import CARTPOLE, Service
from sim import load_rig

PAGES = 5


def open_pages(browser: Browser, url: str, stack: ExitStack) -> None:
    """The last page is paused in the debugger: connected, and reading nothing."""
    for _ in range(PAGES):
        page = browser.new_page()
        stack.callback(page.close)
        page.goto(url)
        page.wait_for_selector("[data-mode=running]")
    debugger = page.context.new_cdp_session(page)
    debugger.send("Debugger.enable")
    debugger.send("Debugger.pause")


def listen(client: Client, seconds: float) -> list[tuple[float, int]]:
    """Each tick's lateness in ms, and the ticks missed before it."""
    time.sleep(2)  # for pages to finish opening or closing
    with client.ticks(every=True) as telemetry:
        ticks = [telemetry.next() for _ in range(round(seconds / client.status()["period"]))]
    assert ticks[-1]["mode"] == "running"
    return [(tick["late_ms"], tick["sample"]["missed"]) for tick in ticks]


@contextmanager
def watched_run():
    """A service that is balancing, a browser, and the address of its monitor."""
    with ExitStack() as stack:
        service = stack.enter_context(
            Service(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        )
        status = service.run(policies.train("lqr", load_rig("pendule-pi")))
        command = [*CARTPOLE, "monitor", "--json", "--address", service.address]
        monitor = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(monitor.terminate)
        url = json.loads(monitor.stdout.readline())["url"]
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"))
        print(f"real-time priority: {'granted' if status['real_time'] else 'not granted'}")
        yield service, browser, url


def main(rounds: int = 4, seconds: float = 20) -> None:
    arms: dict[str, list[tuple[float, int]]] = {"no page": [], "five pages": []}
    with watched_run() as (service, browser, url):
        for _ in range(rounds):
            arms["no page"] += listen(service.client, seconds)
            with ExitStack() as pages:
                open_pages(browser, url, pages)
                arms["five pages"] += listen(service.client, seconds)
    for name, ticks in arms.items():
        late, missed = np.array(ticks).T
        p50, p99, most = np.percentile(late, [50, 99, 100])
        print(
            f"{name:10}  late {p50:.2f} ms p50, {p99:.2f} ms p99, {most:.2f} ms max; "
            f"{missed.sum():.0f} missed in {len(late):,}"
        )


if __name__ == "__main__":
    typer.run(main)
