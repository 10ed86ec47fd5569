"""The rig, drawn in a terminal."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from controller.cli.output import rows, tell
from controller.cli.wording import Values, status_rows
from sim.arithmetic import clamp
from sim.guard import edge_and_end
from sim.rig import Rig

WIDTH, REACH = 64, 5  # characters across the track; rows that the pole reaches up or down
LINE = WIDTH - 14  # characters across an arm's travel, between its ends' labels
COLOURS = {"running": "green", "homing": "cyan", "waiting": "yellow", "fault": "red"}


@contextmanager
def live_view(rig: Rig) -> Iterator[Callable[[Values], None]]:
    """Gives `show(status)`. Where there is no terminal, it prints a line a second."""
    console, second = Console(stderr=True), None
    with Live(console=console, auto_refresh=False, transient=True) as live:

        def show(status: Values) -> None:
            nonlocal second
            if console.is_terminal:
                drawn = arm_picture(rig, status) if rig.arm else picture(rig, status["state"])
                view = Text(drawn, COLOURS.get(status["mode"], ""))
                live.update(Text.assemble(view, "\n", rows(status_rows(status))), refresh=True)
            elif second != (second := int(status["time"])):
                tell(f"{status['mode']:8} {status_rows(status)['state']}")

        yield show


def picture(rig: Rig, state: list[float]) -> str:
    """The pole is not to scale."""
    x, _, theta, _ = state
    columns, middle, margin = 2 * WIDTH, 4 * REACH + 1, 6
    share = min(max(x / rig.cart.travel + 0.5, 0.0), 1.0)
    cart = round(margin + share * (columns - 1 - 2 * margin))
    dots = {(column, middle + 2) for column in range(0, columns, 2)}
    dots |= {(end, middle + row) for end in (0, columns - 1) for row in range(-3, 3)}
    dots |= {(cart + column, middle + row) for column in range(-5, 6) for row in (-1, 0, 1)}
    for reach in range(4 * REACH + 1):
        dots.add((cart + round(reach * math.sin(theta)), middle - round(reach * math.cos(theta))))
    return _in_braille(dots)


def arm_picture(rig: Rig, status: Values) -> str:
    """The arm from above and the pole from its tip, over the travel, unrolled into a line."""
    (x, _, theta, _), radius = status["state"], 4 * REACH
    edge, end = edge_and_end(rig)

    def dot(column: int, angle: float, reach: int) -> tuple[int, int]:
        """The angle is anticlockwise from straight down."""
        return column + round(reach * math.sin(angle)), radius + round(reach * math.cos(angle))

    def place(angle: float) -> int:
        return round((LINE - 1) * clamp(angle / (2 * end) + 0.5, 0.0, 1.0))

    hub, pivot = WIDTH // 2, 3 * WIDTH // 2
    rim = [math.tau * n / 32 for n in range(-16, 16)]
    dots = {dot(hub, angle, radius) for angle in rim if abs(angle) <= end}
    dots |= {dot(pivot, angle, radius) for angle in rim}
    for reach in range(radius + 1):
        dots |= {dot(hub, x, reach), dot(pivot, math.pi - theta, reach)}
    line = ["─" if place(-edge) < column < place(edge) else "▒" for column in range(LINE)]
    line[place(status["target"])], line[place(x)] = "▲", "█"
    titles = f"arm from above {x:+z.2f} rad", f"pole from its tip {math.degrees(theta):+z.0f}°"
    heading = "".join(title.center(WIDTH // 2) for title in titles)
    return "\n".join([heading, _in_braille(dots), f"{-end:+6.2f} {''.join(line)} {end:+.2f}"])


def _in_braille(dots: set[tuple[int, int]]) -> str:
    """Its cells of 2 by 4 dots make square pixels."""
    bits = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))  # Unicode's order

    def cell(column: int, row: int) -> str:
        lit = sum(((2 * column + c, 4 * row + r) in dots) << n for n, (c, r) in enumerate(bits))
        return chr(0x2800 + lit) if lit else " "

    lines = ("".join(cell(column, row) for column in range(WIDTH)) for row in range(2 * REACH + 1))
    return "\n".join(lines)
