"""Finding one's way through a recording."""

import csv

from playwright.sync_api import expect

from controller.errors import Fault
from controller.loop.events import Event, Kind
from controller.recording.export import export
from controller.recording.reader import Recording
from tests.controller.monitor.test_looks import assert_legible
from tests.controller.recording.taping import Tape

DRAWN = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def test_marks_events_and_keys_lead_to_the_ticks_of_the_export(page, monitor, trained, tmp_path):
    tape = Tape(trained().rig)
    tape.run(77)
    tape.ticks.clear()  # so that neither the ticks nor the time begin at 0
    tape.give(trained())
    tape.start()
    tape.run(500)
    tape.push(0.3)
    tape.run(2000)
    tape.loop.tell(Event(Kind.PUSHED, value=0.1))  # as `eval --record` has it
    tape.run(500)
    tape.loop.fail(Fault("the belt came off", "put it back"))
    tape.run(200)
    path = tape.save(tmp_path / "run.mcap")
    export(Recording(path), tmp_path / "run.csv")
    rows = list(csv.DictReader((tmp_path / "run.csv").read_text().splitlines()))

    def expect_row(n):
        shown = f"{float(rows[n]['time']):.3f} s tick {rows[n]['tick']}"
        expect(page.locator("#clock")).to_have_text(shown)

    page.goto(monitor(path))
    fault = page.locator("#events li", has_text="the belt came off")
    expect(fault).to_have_class("ahead")
    fault.click()
    expect_row(3000)
    push = page.get_by_role("button", name="s: the service's computer pushed")
    assert "push" in push.inner_text()
    assert page.locator("#marks [data-kind=push]").count() == 2
    push.press("Enter")
    expect_row(500)  # the first tick of the second window
    for key, row in (("ArrowLeft", 499), ("ArrowRight", 500), ("Shift+ArrowRight", 550)):
        page.keyboard.press(key)
        expect_row(row)
    assert_legible(page)

    for trial in range(12):
        page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_text("Pause")
        page.wait_for_timeout(30 + 7 * trial)
        page.click("#play") if trial % 2 else page.press("#scrubber", "Space")
        page.evaluate(DRAWN)
        paused = int(page.inner_text("#tick").split()[1]) - int(rows[0]["tick"])
        key, way = ("ArrowRight", 1) if trial % 4 < 2 else ("ArrowLeft", -1)
        page.keyboard.press(key)
        expect_row(paused + way)
    page.press("#scrubber", "End")
    expect_row(-1)
