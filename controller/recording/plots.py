"""Figures of a recording, and of a policy's learning curve."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

import policies
from controller.loop.modes import Mode
from controller.recording.reader import Recording
from controller.recording.signature import is_recording
from sim.files.figure_file import check_figure, one_line, save_figure
from sim.guard import edge_and_end
from sim.rig import Rig

BUCKETS = 8000  # at most, along the time axis
MARKED_EVENTS = 12  # the last so many
MAX_PANELS = 12
BLUE, TEAL, VIOLET, AMBER, GREY = "#2563eb", "#0d9488", "#7c3aed", "#d97706", "#64748b"
COUNTERS = ("iteration", "episodes", "samples")  # curve columns that suit the x axis


def envelope(rows: Iterator[tuple[float, ...]]) -> np.ndarray:
    """Each column's extremes over buckets of rows that widen as need be: no spike is lost."""
    buckets, width = [], 1
    while len(bucket := np.array(list(itertools.islice(rows, width)))):
        buckets.append([bucket.min(axis=0), bucket.max(axis=0)])
        if len(buckets) == BUCKETS:
            pairs = np.reshape(buckets, (BUCKETS // 2, 4, -1))
            buckets, width = [[pair.min(axis=0), pair.max(axis=0)] for pair in pairs], 2 * width
    return np.concatenate(buckets).T


def plot(source: Path, output: Path, latency: bool = False) -> list[str]:
    """Draw a recording or a policy file. Returns notes on what could not be read."""
    check_figure(output, "plot")
    if is_recording(source):
        recording = Recording(source)
        figure, notes = _run_figure(recording, latency), recording.notes
    else:
        figure, notes = _curve_figure(policies.load(source), source), []
    save_figure(figure, output, "plot", dpi=130)
    return notes


def _run_figure(recording: Recording, latency: bool) -> Figure:
    events: deque[tuple[float, str]] = deque(maxlen=MARKED_EVENTS)
    is_crane = next((tick.task == "crane" for tick in recording.ticks() if tick.mode.busy), False)
    columns = envelope(_rows(recording, is_crane, events))
    time, angle, x, u, late, compute, running, target, reference = columns
    rig, about = recording.rig, recording.about
    figure, panels = _panels(3 + latency, f"{recording.path.name}: {rig.name}, {about.plant}")
    wraps = np.abs(np.diff(angle, prepend=angle[0])) > 180
    of_pole, of_x = ("pole angle", "arm angle") if rig.arm else ("angle", "position")
    for axes, label, values, colour in (
        (
            panels[0],
            "sway from hanging (°)" if is_crane else f"{of_pole} (°)",
            np.where(wraps, np.nan, angle),
            BLUE,
        ),
        (panels[1], f"{of_x} ({rig.axis.unit})", x, TEAL),
        (panels[2], "command applied", u, VIOLET),
    ):
        axes.plot(time, values, color=colour, linewidth=0.9)
        axes.set_ylabel(label)
    if np.nan_to_num(target).any():
        panels[1].plot(time, target, color=GREY, linewidth=0.9, linestyle="--", label="target")
        if not np.allclose(reference, target, equal_nan=True):
            panels[1].plot(time, reference, color=GREY, linewidth=0.6, label="reference")
        panels[1].legend(loc="upper left", framealpha=0.9, edgecolor="none")
    if rig.arm:
        _mark_travel(panels[1], rig)
    if (run := np.abs(angle[running == 1])).size and (most := 1.1 * np.nanmax(run)) > 0:
        panels[0].set_ylim(-most, most)  # or the lifting of the pole would flatten the run
    if latency:
        panels[3].plot(time, late, color=AMBER, linewidth=0.7, label="lateness")
        panels[3].plot(time, compute, color=GREY, linewidth=0.7, label="compute")
        panels[3].set(ylabel=f"ms, of {1e3 * rig.loop.period:g}", ylim=(0, None))
        panels[3].legend(loc="upper right", ncols=2, framealpha=0.9, edgecolor="none")
    panels[-1].set_xlabel("time (s)")
    for axes in panels:
        height = axes.get_xaxis_transform()
        axes.fill_between(time, 0, 1, running == 0, transform=height, color=GREY, alpha=0.1, lw=0)
        for at, _ in events:
            axes.axvline(at, color=GREY, linewidth=0.6, linestyle=":")
    _list_events(figure, panels[0], events)
    return figure


def _mark_travel(axes: Axes, rig: Rig) -> None:
    """The guard's zones. They do not widen the scale, which would flatten a quiet run."""
    edge, end = edge_and_end(rig)
    axes.set_ylim(axes.get_ylim())
    for side in (-1, 1):
        axes.axhspan(side * edge, side * end, color=AMBER, alpha=0.3, linewidth=0)
    limits = f"travel ±{end:.3g} rad; the guard brakes before ±{edge:.3g}"
    axes.set_title(limits, loc="right", size=8, color=GREY, pad=2)


def _rows(
    recording: Recording, is_crane: bool, events: deque[tuple[float, str]]
) -> Iterator[tuple[float, ...]]:
    """What is drawn of each tick, timed from the first. Its events are added to `events`."""
    last, began = None, next(recording.ticks()).time
    for tick in recording.ticks():
        time, sample = tick.time - began, tick.sample
        if last is not None and tick.tick != last + 1:
            yield time, *[math.nan] * 8  # a gap stays a gap
        last, angle = tick.tick, math.degrees(sample.theta)
        angle -= math.copysign(180, angle) if is_crane else 0
        measured = angle, sample.x, tick.applied(recording.rig.loop.delay)
        running = tick.mode is Mode.RUNNING
        yield time, *measured, tick.late_ms, tick.compute_ms, running, tick.target, tick.reference
        if tick.events:
            events.append((time, "; ".join(tick.events)))


def _list_events(figure: Figure, top: Axes, events: deque[tuple[float, str]]) -> None:
    lines, place = ["Shaded: not running."], top.get_xaxis_transform()
    room, labelled = np.ptp(top.get_xlim()) / 60, -math.inf
    for number, (at, text) in enumerate(events, 1):
        labelled = max(at, labelled + room)  # the numbers of close events stand side by side
        top.text(labelled, 1.02, str(number), transform=place, ha="center", size=8, color=GREY)
        lines.append(f"{number}. {at:.2f} s: {one_line(text)}")
    figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=8, color=GREY, parse_math=False)


def _curve_figure(policy: "policies.Policy", source: Path) -> Figure:
    curve = {name: column for name, column in policy.curve.items() if column}
    if not curve:
        raise ValueError(f"{source} holds no learning curve; `cartpole show` says what it holds")
    counter = next((name for name in COUNTERS if name in curve and len(curve) > 1), None)
    counts = curve.pop(counter) if counter else []
    title = f"{source.name}: {policy.algorithm}, {policy.task} on {policy.rig.name}"
    shown = sorted(curve.items(), key=lambda item: not item[0].startswith("trial"))[:MAX_PANELS]
    figure, panels = _panels(len(shown), title, across=math.ceil(len(shown) / 4))
    for axes, (name, column) in zip(panels, shown, strict=True):
        along = counts if len(counts) == len(column) else range(1, len(column) + 1)
        axes.plot(along, column, color=BLUE, marker="." if len(column) < 100 else "")
        axes.set_ylabel(policy.rig.axis.worded(one_line(name).replace("_", " ")), parse_math=False)
        axes.margins(x=0.02)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.tick_params(labelbottom=True)
    figure.supxlabel(counter or "checkpoint", size="medium")
    return figure


def _panels(count: int, title: str, across: int = 1) -> tuple[Figure, list[Axes]]:
    down = math.ceil(count / across)
    figure = Figure(figsize=(10, 1.6 + 1.7 * down), layout="constrained")
    grid = figure.subplots(down, across, sharex=True, squeeze=False).ravel().tolist()
    panels = grid[:count]
    for spare in grid[count:]:
        spare.remove()
    figure.suptitle(one_line(title), x=0.01, ha="left", parse_math=False)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.25)
        axes.margins(x=0)
    figure.align_ylabels(panels)
    return figure, panels
