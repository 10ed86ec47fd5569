"""The usual figures: a median over the seeds, with the quartiles around it."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from policies.studies.study import Axes, Data, Figure
from sim.dynamics import Floats
from sim.files.figure_file import save_figure


def curves(
    series: str,
    label: str,
    x: str = "iteration",
    x_label: str | None = None,
    log: bool = False,
    arms: Sequence[str] = (),
) -> Figure:
    """One series against another, a line for each arm. With no series `x`, against the index."""

    def draw(axes: Axes, data: Data) -> None:
        for arm in arms or data:
            if series in data[arm]:
                band(axes, data[arm].get(x), data[arm][series], arm)
        axes.set(xlabel=x_label or x, ylabel=label, yscale=_scale(log, axes))

    return Figure(series, draw)


def boxes(number: str, label: str, log: bool = False) -> Figure:
    """One number of each run, a box for each arm and a dot for each seed."""

    def draw(axes: Axes, data: Data) -> None:
        columns = [arm[number][np.isfinite(arm[number])] for arm in data.values()]
        axes.boxplot(columns, showfliers=False)
        for place, column in enumerate(columns, 1):
            axes.plot(place + np.linspace(-0.15, 0.15, len(column)), column, ".", alpha=0.6)
        axes.set_xticks(range(1, len(data) + 1), list(data), rotation=20 * (len(data) > 5))
        axes.set(ylabel=label, yscale=_scale(log, axes))

    return Figure(number, draw)


def band(axes: Axes, x: Floats | None, y: Floats, label: str) -> None:
    """Both are [seed, index]."""
    low, median, high = np.nanpercentile(y, [25, 50, 75], axis=0)
    along = np.arange(1, y.shape[1] + 1) if x is None else np.nanmedian(x, axis=0)
    dashes = ("-", "--", ":", "-.")[len(axes.lines) % 4]  # so that one line shows under another
    marker = "o" if y.shape[1] < 12 else ""
    (line,) = axes.plot(along, median, label=label, linestyle=dashes, marker=marker)
    axes.fill_between(along, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def _scale(log: bool, axes: Axes) -> str:
    """A changed experiment may leave nothing that a logarithmic axis could show."""
    return "log" if log and axes.dataLim.y1 > 0 else "linear"


def render(figure: Figure, data: Data, title: str, path: Path) -> None:
    from matplotlib.figure import Figure as Canvas

    canvas = Canvas(figsize=(8, 4.5), layout="constrained")
    axes = canvas.subplots()
    axes.set_title(title)
    axes.grid(alpha=0.3)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a changed experiment may leave a series empty
        figure.draw(axes, data)
        if axes.get_legend_handles_labels()[0]:
            canvas.legend(loc="outside right upper")
        save_figure(canvas, path, "study", dpi=110)
