"""A segment of a recording as a GIF that plays in real time."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from controller.loop.modes import Mode
from controller.loop.tick import Tick
from controller.recording.reader import Recording
from sim.arithmetic import clamp
from sim.files.figure_file import check_animation, one_line, save_animation
from sim.guard import edge_and_end

SECONDS, MAX_SECONDS = 10.0, 30.0  # every frame is held in memory
FRAME = 0.04  # s
WIDTH, HEIGHT, MARGIN = 560, 320, 30  # pixels
FINE = 2  # a frame is drawn this many times too large, and shrunk to smooth its edges
POLE, CART, TARGET, GREY = "#2563eb", "#0d9488", "#d97706", "#64748b"
COMMAND, INK = "#7c3aed", "#151b28"


def animate(source: Path, output: Path, start: float | None, seconds: float | None) -> list[str]:
    """Draw `seconds` from `start` s into it, or from where the run begins. Returns notes."""
    if seconds is not None and not 0 < seconds <= MAX_SECONDS:
        raise ValueError(f"--seconds must be above 0 and at most {MAX_SECONDS:g}, not {seconds:g}")
    check_animation(output, "plot")
    recording = Recording(source)
    ticks = _one_a_frame(recording, _beginning(recording, start))
    shown = list(itertools.islice(ticks, max(1, round((seconds or SECONDS) / FRAME))))
    scene = _ArmScene(recording) if recording.rig.arm else _Scene(recording)
    save_animation(map(scene.frame, shown), FRAME, output, "plot")
    if seconds is None and next(ticks, None):
        began = shown[0].time - next(recording.ticks()).time
        part = f"only {SECONDS:g} s are drawn, from {began:.2f} s"
        return [*recording.notes, f"{part}; --start and --seconds choose others"]
    return recording.notes


def _beginning(recording: Recording, start: float | None) -> float:
    first = last = next(recording.ticks())
    if start is None:
        return next((tick for tick in recording.ticks() if tick.mode is Mode.RUNNING), first).time
    for last in recording.ticks():
        if 0 <= start <= last.time - first.time:
            return last.time
    raise ValueError(f"--start must be within the recording: 0 to {last.time - first.time:.2f} s")


def _one_a_frame(recording: Recording, start: float) -> Iterator[Tick]:
    """The latest tick at each frame's time, so the picture stands still through a gap."""
    frames = 0
    for tick, following in itertools.pairwise(itertools.chain(recording.ticks(), [None])):
        assert tick is not None
        until = following.time if following else tick.time + recording.rig.loop.period
        while start + frames * FRAME < until - 1e-6:
            frames += 1
            yield tick


class _Scene:
    """Track and pole are to one scale. The pole is the point-mass pendulum of the same period."""

    colours: tuple[str, ...] = POLE, CART, TARGET, GREY

    def __init__(self, recording: Recording) -> None:
        rig = recording.rig
        self._travel, self._length = rig.cart.travel, rig.pole.length
        across, up = self._travel + 2 * self._length, 2 * self._length
        self._scale = min((WIDTH - 2 * MARGIN) / across, (HEIGHT - 2 * MARGIN) / up)  # pixels/m
        self._title = one_line(f"{rig.name[:30]}, {recording.about.plant[:20]}")
        self._font = ImageFont.load_default(14 * FINE)
        self._palette, self._began = _palette(self.colours), next(recording.ticks()).time

    def frame(self, tick: Tick) -> Image.Image:
        image = Image.new("RGB", (FINE * WIDTH, FINE * HEIGHT), "white")
        pen = ImageDraw.Draw(image)
        pen.text((10 * FINE, 8 * FINE), self._title, GREY, self._font)
        clock = f"{tick.mode}   {tick.time - self._began:.1f} s"
        pen.text((10 * FINE, (HEIGHT - 8) * FINE), clock, GREY, self._font, anchor="ld")
        self._draw(pen, tick)
        return image.reduce(FINE).quantize(palette=self._palette, dither=Image.Dither.NONE)

    def _draw(self, pen: ImageDraw.ImageDraw, tick: Tick) -> None:
        self._draw_track(pen, tick.target)
        if abs(tick.sample.x) <= self._travel and math.isfinite(tick.sample.theta):
            self._draw_cart(pen, tick.sample.x, tick.sample.theta)

    def _draw_track(self, pen: ImageDraw.ImageDraw, target: float) -> None:
        ends = self._at(-self._travel / 2), self._at(self._travel / 2)
        pen.line(ends, GREY, 2 * FINE)
        for end in ends:
            pen.rectangle(_around(end, 1.5, 12), GREY)
        if 0 < abs(target) <= self._travel:
            pen.rectangle(_around(self._at(target), 1.5, 18), TARGET)

    def _draw_cart(self, pen: ImageDraw.ImageDraw, x: float, theta: float) -> None:
        pivot = self._at(x)
        tip = self._at(x + self._length * math.sin(theta), self._length * math.cos(theta))
        pen.rounded_rectangle(_around(pivot, 20, 10), 4 * FINE, CART)
        pen.line([pivot, tip], POLE, 4 * FINE)
        pen.ellipse(_around(tip, 8, 8), POLE)
        pen.ellipse(_around(pivot, 3, 3), "white")

    def _at(self, x: float, height: float = 0.0) -> tuple[float, float]:
        return FINE * (WIDTH / 2 + self._scale * x), FINE * (HEIGHT / 2 - self._scale * height)


class _ArmScene(_Scene):
    """The arm and the pole, each seen along its own axis, as on the monitor's page."""

    colours = *_Scene.colours, COMMAND, INK
    HUB, PIVOT, RADIUS = (145, 178), (415, 178), 86  # pixels

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        rig = recording.rig
        self._edge, self._end = edge_and_end(rig)  # rad

    def _draw(self, pen: ImageDraw.ImageDraw, tick: Tick) -> None:
        x, theta = tick.sample.x, tick.sample.theta
        for (across, _), title, reading, colour in (
            (self.HUB, "arm, from above", f"{x:+z.2f} rad", CART),
            (self.PIVOT, "pole, from the arm's tip", f"{math.degrees(theta):+z.0f}°", POLE),
        ):
            pen.text((FINE * across, FINE * 42), title, GREY, self._font, anchor="mm")
            pen.text((FINE * across, FINE * 59), reading[:12], colour, self._font, anchor="mm")
        if math.isfinite(x + theta):
            self._draw_arm(pen, x % math.tau, tick.sent)
            self._draw_dial(pen, x, tick.target)
            self._draw_pole(pen, theta)

    def _draw_dial(self, pen: ImageDraw.ImageDraw, x: float, target: float) -> None:
        """Of a travel that is longer than a turn, it has the turn that the arm is in."""
        end, rim, spare = self._end, self.RADIUS, max(self._end - math.pi, 0)
        middle = clamp(x, -spare, spare)
        low, high = middle - math.pi, middle + math.pi
        self._arc(pen, max(-end, low), min(end, high), rim, GREY, 2)
        for side in (-1, 1):
            near, far = (clamp(side * angle, low, high) for angle in (self._edge, end))
            self._arc(pen, near, far, rim, TARGET, 10)
            if low <= side * end <= high:
                self._spoke(pen, side * end, rim - 10, rim + 10, GREY, 3)
        for n in range(math.ceil(max(-end, low + 0.2)), math.floor(min(end, high - 0.2)) + 1):
            self._spoke(pen, n, rim, rim + 6, GREY, 1)
            pen.text(self._on_dial(n, rim + 18), str(n), GREY, self._font, anchor="mm")
        if target and low <= target <= high:
            corners = (target, rim), (target - 0.1, rim - 13), (target + 0.1, rim - 13)
            pen.polygon([self._on_dial(*corner) for corner in corners], INK)

    def _draw_arm(self, pen: ImageDraw.ImageDraw, x: float, command: float) -> None:
        if 0.02 < abs(command) <= 1:
            ring, head = 0.55 * self.RADIUS, math.copysign(0.2, command)
            neck = x + head / 2 + 1.4 * command
            self._arc(pen, x, neck, ring, COMMAND, 3)
            corners = (neck + head, ring), (neck, ring - 5), (neck, ring + 5)
            pen.polygon([self._on_dial(*corner) for corner in corners], COMMAND)
        self._spoke(pen, x, 0, self.RADIUS, CART, 7)
        pen.ellipse(_around(self._on_dial(0, 0), 9, 9), CART)

    def _draw_pole(self, pen: ImageDraw.ImageDraw, theta: float) -> None:
        pivot, tip, top = (
            _polar(self.PIVOT, math.pi - angle, radius)
            for angle, radius in ((0, 0), (theta, self.RADIUS), (0, self.RADIUS))
        )
        pen.ellipse(_around(pivot, self.RADIUS, self.RADIUS), outline=GREY)
        pen.line([pivot, top], GREY)
        pen.line([pivot, tip], POLE, 4 * FINE)
        pen.ellipse(_around(tip, 8, 8), POLE)
        pen.ellipse(_around(pivot, 6, 6), CART)

    def _arc(
        self, pen: ImageDraw.ImageDraw, start: float, end: float, at: float, colour: str, width: int
    ) -> None:
        box = _around(self._on_dial(0, 0), at + width / 2, at + width / 2)
        first, last = sorted(90 - math.degrees(angle) for angle in (start, end))
        pen.arc(box, first, last, colour, width * FINE)

    def _spoke(
        self, pen: ImageDraw.ImageDraw, x: float, start: float, end: float, colour: str, width: int
    ) -> None:
        pen.line([self._on_dial(x, start), self._on_dial(x, end)], colour, width * FINE)

    def _on_dial(self, x: float, radius: float) -> tuple[float, float]:
        return _polar(self.HUB, x, radius)


def _polar(centre: tuple[int, int], angle: float, radius: float) -> tuple[float, float]:
    """The angle is anticlockwise from straight down."""
    x, y = centre
    return FINE * (x + radius * math.sin(angle)), FINE * (y + radius * math.cos(angle))


def _around(centre: tuple[float, float], across: float, up: float) -> list[float]:
    x, y = centre
    return [x - FINE * across, y - FINE * up, x + FINE * across, y + FINE * up]


def _palette(names: tuple[str, ...]) -> Image.Image:
    """Each colour, fading to white. With one palette, a frame stores only what has changed."""
    colours = [ImageColor.getrgb(name) for name in names]
    shades = np.linspace(colours, 255, 6).round().astype(np.uint8).reshape(-1, 3)
    image = Image.new("P", (1, 1))
    image.putpalette(np.unique(shades, axis=0).tobytes())
    return image
