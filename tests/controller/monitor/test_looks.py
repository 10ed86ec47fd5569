"""Whether the page can be read."""

import math

import numpy as np
from playwright.sync_api import expect

from controller.loop.events import Event, Kind
from tests.controller.monitor.pretending import FAULT, RUNNING

# Each text that is shown, with its colour and the colour behind it, as a canvas composes them.
TEXTS = """() => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const paint = (fillStyle, globalAlpha = 1) => {
        Object.assign(pen, { fillStyle, globalAlpha }).fillRect(0, 0, 1, 1);
        return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
    };
    const layers = (part) => (part ? [...layers(part.parentElement), getComputedStyle(part)] : []);
    const hasText = (part) => [...part.childNodes].some((node) => node.data?.trim());
    return [...document.querySelectorAll("body *")]
        .filter((part) => hasText(part) && part.checkVisibility())
        .filter((part) => !part.closest(":disabled, .stale #scene"))
        .map((part) => {
            const styles = layers(part);
            const behind = styles.map((style) => paint(style.backgroundColor)).at(-1);
            const opacity = styles.reduce((all, style) => all * style.opacity, 1);
            const { color, fill } = styles.at(-1);
            return [part.textContent, paint(part.closest("svg") ? fill : color, opacity), behind];
        });
}"""


def luminance(rgb):
    """As WCAG 2 defines it."""
    c = np.array(rgb) / 255
    linear = np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4)
    return linear @ (0.2126, 0.7152, 0.0722)


def contrast(one, other):
    dark, light = sorted(map(luminance, (one, other)))
    return (light + 0.05) / (dark + 0.05)


def assert_legible(page):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        ratios = [(contrast(ink, behind), text) for text, ink, behind in page.evaluate(TEXTS)]
        assert len(ratios) > 30
        assert min(ratios)[0] >= 4.5, (scheme, min(ratios))


def test_every_text_has_a_contrast_of_four_and_a_half(page, pretend):
    pretence = pretend(page)
    pretence.status["events"] = [{"at": 0, **Event(kind, "me").values()} for kind in Kind]
    page.click("#push")
    pretence.order("push").fulfill(status=409, json={"error": "run `cartpole serve`"})
    unready = {"policy": None, "changed": {"pole.length": 1.1}}
    for frame in ({}, unready, {"mode": "homing"}, {"mode": "waiting"}, RUNNING, FAULT):
        pretence.show(**frame)
        assert_legible(page)
    plain = page.locator("#events [data-kind=event]").count()
    assert plain == len({Kind.ADOPTED, Kind.CLEARED, Kind.PROGRESSED})  # the rest have their signs
    pretence.status["role"] = "watch"
    pretence.news |= {"age": 5, "problem": "run `cartpole serve`"}
    page.click("#stop")
    page.mouse.move(0, 0)
    expect(page.locator("#unconfirmed")).to_be_visible()
    assert_legible(page)


def test_a_phone_shows_the_whole_header_and_sharp_charts(phone, pretend):
    pretence = pretend(phone)
    pretence.status["role"] = "watch"
    pretence.news["rig"] = pretence.news["rig"] | {"name": "the third rig by the door, in room 12"}
    pretence.show()
    assert "may only watch" in phone.inner_text("header")
    uncut = """(part) => part.scrollWidth <= part.clientWidth
        && part.scrollHeight <= part.clientHeight + 1
        && part.getBoundingClientRect().right <= innerWidth"""
    assert all(part.evaluate(uncut) for part in phone.locator("header > *").all())
    assert phone.locator("main button:enabled:visible").count() == 0
    assert phone.locator("#angle canvas").evaluate("it => it.width / it.clientWidth") == 2


def test_a_level_pole_at_an_end_of_the_track_is_drawn_whole(phone, pretend):
    pretence = pretend(phone)
    scene = phone.locator("#scene").bounding_box()
    for side in (-1, 1):
        pretence.show(x=side * pretence.news["rig"]["end"], theta=side * math.pi / 2)
        pole = phone.locator(".pole").bounding_box()
        assert scene["x"] <= pole["x"] < pole["x"] + pole["width"] <= scene["x"] + scene["width"]
