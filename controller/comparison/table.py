"""A comparison's numbers, as text."""

from collections.abc import Mapping, Sequence
from typing import Any

Values = Mapping[str, Any]


def tables(values: Values) -> str:
    """From `Comparison.values`."""
    parts = [_controllers(values)] if values["controllers"] else []
    parts += [_gap(recording) for recording in values["recordings"]]
    return "\n\n".join(parts)


def _controllers(values: Values) -> str:
    swinging = values["task"] == "swing-up"
    rise = ["rise"] if swinging else []
    head = [
        "",
        "successes",
        "95% interval",
        *rise,
        "settling",
        "overshoot",
        "effort",
        "largest push",
    ]
    rows = [head, *(_row(each, swinging) for each in values["controllers"])]
    return (
        f"{_aligned(rows)}\n\n"
        f"On {values['rig']}. Successes: {values['task']}, with {values['spread']:.0%} spread.\n"
        f"Settling (to within {100 * values['band']:.2g} cm), overshoot and effort (RMS u): "
        f"a step of {values['step']:.3g} m."
    )


def _row(each: Values, swinging: bool) -> list[str]:
    (low, high), rise, settling = (
        each["success_interval"],
        each["median_rise_s"],
        each["settling_s"],
    )
    row = [each["name"], f"{each['successes']:,} of {each['episodes']:,}"]
    row.append(f"{100 * low:.1f}–{high:.1%}")
    if swinging:
        row.append("-" if rise is None else f"{rise:.2f} s")
    if each["step_failure"]:
        row += ["failed", "-", "-"]
    else:
        astray = f"never: ±{100 * each['final_error']:.1f} cm"
        row.append(astray if settling is None else f"{settling:.2f} s")
        row += [f"{each['overshoot']:.1%}", f"{each['effort']:.3f}"]
    return [*row, f"{each['largest_push']:.2f}"]


def _gap(gap: Values) -> str:
    rows = [
        ["gap", "RMS", "largest"],
        ["position", f"{100 * gap['rms_x']:.2f} cm", f"{100 * gap['max_x']:.2f} cm"],
        ["angle", f"{gap['rms_angle_deg']:.2f}°", f"{gap['max_angle_deg']:.2f}°"],
        ["command", f"{gap['rms_u']:.3f}", ""],
    ]
    title = f"{gap['name']} against the simulation of {gap['rig']}, over {gap['seconds']:,.1f} s:"
    return "\n".join([title, _aligned(rows), *(f"Note: {note}." for note in gap["notes"])])


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """Names to the left, and numbers to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)
