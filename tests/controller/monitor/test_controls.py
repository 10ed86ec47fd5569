"""The page's buttons, against a pretended monitor. The page's clock moves only when it is told."""

import json

import pytest
from playwright.sync_api import expect

from tests.controller.monitor.pretending import FAULT, RUNNING

SIZES = (390, 720), (1280, 500), (320, 568), (844, 390), (1001, 400), (1920, 1080)
REFUSAL = (
    "the policy failed its rehearsal on pendule-pi: 0 of 20 episodes succeeded and 18 must (the "
    "pole fell in 20, the track ran out in 0); train one for this rig"
)
WHOLLY_SEEN = """(element) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    const edges = [[x, top + 2], [x, bottom - 2], [left + 2, y], [right - 2, y]];
    const uncut = element.scrollHeight <= element.clientHeight + 1;
    return uncut && edges.every((edge) => element.contains(document.elementFromPoint(...edge)));
}"""


@pytest.fixture
def pretence(page, pretend):
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    return pretend(page)


def test_an_unanswered_stop_warns_within_a_second_and_is_sent_until_confirmed(page, pretence):
    warning = page.locator("#unconfirmed")
    for _ in range(3):  # pressing again must not put the warning off
        page.keyboard.press("Space")
        page.clock.run_for(300)
    assert warning.is_visible()
    pretence.wait_for(
        lambda: page.clock.run_for(200) or min(len(pretence.presses), len(pretence.held)) > 12
    )
    first, *_, last = pretence.presses
    assert pretence.presses.count(last) > 5

    pretence.socket.send(json.dumps({"pressed": first, "later_run": False}))
    page.clock.run_for(100)
    assert warning.is_visible()
    pretence.socket.send(json.dumps({"pressed": last, "later_run": True}))
    expect(warning).to_be_hidden()
    expect(page.locator("#answer")).to_contain_text("A new run began after you pressed STOP")
    sent = len(pretence.presses)
    page.clock.run_for(1000)
    assert len(pretence.presses) == sent


def test_stop_needs_neither_a_clean_tap_nor_a_new_browser(phone, pretend):
    phone.add_init_script("delete AbortSignal.any; delete AbortSignal.timeout")  # as in Safari 15
    pretence = pretend(phone)
    box, browser = phone.locator("#stop").bounding_box(), phone.context.new_cdp_session(phone)
    for step, slip in (("touchStart", 0), ("touchMove", 40), ("touchEnd", 40)):  # this is no click
        points = [] if step == "touchEnd" else [{"x": box["x"] + 99 + slip, "y": box["y"] + 30}]
        browser.send("Input.dispatchTouchEvent", {"type": step, "touchPoints": points})
    pretence.show()
    assert pretence.presses and pretence.order("stop")


def test_two_quick_presses_give_one_order(page, pretence):
    for number, op in enumerate(("rollback", "start", "home", "push"), 1):
        page.locator(f"#{op}").evaluate("button => (button.click(), button.click())")
        pretence.wait_for(lambda number=number: len(pretence.held) == number)
        assert "under way" not in page.inner_text("#answer")
        pretence.held[-1].fulfill(status=409, json={"error": f"no {op}"})
        expect(page.locator("#answer")).to_have_text(f"No {op}.")
    assert "to=earlier" in pretence.held[0].request.url


def test_push_acts_twice_a_second_and_a_stray_second_click_never(page, pretence):
    for count in (1, 2, 3):  # the browser counts such clicks as one series
        page.dispatch_event("#push", "click", {"detail": count})
        pretence.order("push").fulfill(json={})
        page.wait_for_timeout(50)
        page.clock.run_for(500)
    page.dispatch_event("#start", "click", {"detail": 4})
    page.click("#home")
    pretence.order("home")


def test_in_a_narrow_window_the_keys_follow_the_layout_and_a_fault_is_seen(page, pretend):
    page.set_viewport_size({"width": 390, "height": 720})
    pretence = pretend(page)
    pretence.show(**RUNNING)
    for control in ("#stop", "#push", "#lane", "#rollback", "#drop"):
        page.keyboard.press("Tab")
        expect(page.locator(control)).to_be_focused()
    page.focus("#stop")
    page.keyboard.press("End")
    expect(page.locator("#log")).to_be_in_viewport()
    pretence.show(**FAULT)
    assert page.locator("#fault").evaluate(WHOLLY_SEEN)
    assert page.inner_text("#connection") == "Fault"

    page.set_viewport_size({"width": 1100, "height": 700})
    place = page.locator("#start").bounding_box()
    pretence.show()
    assert page.locator("#start").bounding_box() == place  # no banner moves the controls


def test_stop_and_the_messages_and_the_focus_are_in_view_at_every_size(page, pretence):
    def seen(selector):
        return page.locator(selector).evaluate(WHOLLY_SEEN)

    page.keyboard.press("Space")
    page.clock.run_for(600)
    page.click("#push")
    pretence.wait_for(lambda: "/push" in pretence.held[-1].request.url)
    page.set_viewport_size({"width": 390, "height": 720})
    page.locator("#drop").evaluate("drop => (drop.focus(), drop.scrollIntoView(false))")
    pretence.held[-1].fulfill(status=409, json={"error": REFUSAL})
    expect(page.locator("#answer")).to_contain_text("rehearsal")
    pretence.wait_for(lambda: seen("#drop"))  # although the refusal took its place

    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        for control in ("#start", "#rollback", "#drop", "#push"):
            page.focus(control)
            hidden = [
                part for part in (control, "#stop", "#unconfirmed", "#answer") if not seen(part)
            ]
            assert not hidden, (width, height)
        size = page.evaluate("[document.body.scrollWidth, document.documentElement.scrollHeight]")
        assert size == [width, height]
