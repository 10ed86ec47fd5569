"""Playing back a recording that is long, crowded, or changed under the page."""

import csv
import re

import pytest
from playwright.sync_api import expect

from controller.loop.events import Event, Kind
from controller.monitor import view
from controller.recording.export import export
from controller.recording.reader import Recording
from controller.recording.summary import EVENTS
from harness.running import eventually
from tests.controller.recording.taping import Tape

UNCOVERED = """(marks) => marks.map((mark) => {
    const { left, top } = mark.getBoundingClientRect();
    return [2, 22].every((x) => mark.contains(document.elementFromPoint(left + x, top + 12)));
})"""


def balancing(policy, ticks, rig=None):
    tape = Tape(rig or policy.rig)
    tape.give(policy)
    tape.start()
    tape.until("running")
    tape.run(ticks)
    return tape


def toppled(tape):
    tape.push(3)
    tape.until("idle")
    return tape


@pytest.fixture(scope="module")
def crowded(trained, tmp_path_factory):
    """Two minutes with more events than are listed, ended by a push."""
    tape = balancing(trained(), 1)
    for _ in range(EVENTS):
        tape.loop.tell(Event(Kind.MOVED, "fault: deployed", 0.0))  # its words must not matter
        tape.run(6)
    return toppled(tape).save(tmp_path_factory.mktemp("crowded") / "run.mcap")


def test_the_page_follows_a_scrubber_that_is_ahead_of_every_answer(page, monitor, crowded):
    page.goto(monitor(crowded))
    page.locator("#marks [data-kind=stop]").click()
    expect(page.locator("#mode")).to_have_text("Idle")
    held = []
    page.route(re.compile("/window"), lambda route: held.append(route))
    for seconds in (30, 60, 90):
        page.fill("#scrubber", str(seconds))
        assert round(float(page.inner_text("#time").split()[0])) == seconds
        eventually(lambda: page.wait_for_timeout(1) or len(held) >= 2)
    for route in held[:2]:  # those for 30 s, which the scrubber has long left
        route.continue_()
    expect(page.locator("#mode")).to_have_text("Running")
    assert page.inner_text("#time").startswith("90.")


def test_crowded_events_can_each_be_hit_and_those_left_out_are_counted(phone, monitor, crowded):
    phone.goto(monitor(crowded))
    expect(phone.locator("#log")).to_contain_text("The last 1,000 of 1,005")
    marks = phone.locator("#marks button:visible")
    expect(marks.first).to_be_visible()
    assert all(marks.evaluate_all(UNCOVERED))
    kinds = marks.evaluate_all("(marks) => marks.map((mark) => mark.dataset.kind)")
    assert set(kinds) == {"target", "push", "stop"}
    push = phone.locator("#marks [data-kind=push]")
    assert min(push.bounding_box()[side] for side in ("width", "height")) >= 24
    push.tap()
    current = phone.locator("#events [aria-current=true]")
    expect(current).to_contain_text("pushed the pole")

    line = phone.locator("#events li").nth(500)
    line.evaluate("line => line.scrollIntoView(false)")
    place = line.bounding_box()
    line.dblclick(delay=100)
    expect(current).to_have_text(line.text_content())
    assert line.bounding_box() == place


def test_a_file_that_is_recorded_again_gets_its_own_verdict(page, monitor, trained, tmp_path):
    path = balancing(trained(), 1500).save(tmp_path / "run.mcap")
    page.route(re.compile(r"/run\?"), lambda route: route.abort())  # so that a window tells first
    page.goto(monitor(path))
    expect(page.locator("#upright")).to_contain_text("30.0 s")
    toppled(balancing(trained(), 100)).save(tmp_path / "new.mcap").replace(path)
    page.press("#scrubber", "End")
    expect(page.locator("#ending")).to_have_text("the pole fell")
    expect(page.locator("#answer")).to_contain_text("run.mcap was recorded again")

    expect(page.locator("#tick")).to_contain_text("tick")  # it now has all of this short run
    page.unroute_all()
    balancing(trained(), 50).save(tmp_path / "new.mcap").replace(path)
    expect(page.locator("#upright")).to_contain_text("1.0 s of 1.0 s")


def test_with_a_dead_zone_the_command_is_that_of_the_export(trained, tmp_path):
    tape = balancing(trained(), 50, trained().rig.changed({"motor.dead_zone": 0.2}))
    export(Recording(tape.save(tmp_path / "run.mcap")), tmp_path / "run.csv")
    rows = csv.DictReader((tmp_path / "run.csv").read_text().splitlines())
    shown = [view.frame(tick.values())["command"] for tick in tape.ticks]
    assert shown == [float(row["command"]) for row in rows] != [tick.u for tick in tape.ticks]
