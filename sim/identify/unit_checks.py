"""Whether the units of a log can be right, by how its pole swings.

Gravity is a yardstick for the position, and a wide swing's slower beat for the angle. A small
swing cannot tell one scale from the other, nor either from a sensor that is bent just there. So a
unit is blamed only if another scale cures the fit, and is too far off for any sensor's fault.
"""

import math
from dataclasses import replace

import numpy as np

from sim.identify.evidence import SURELY
from sim.identify.findings import Misread
from sim.identify.model import POLE, Model
from sim.identify.readings import freed, is_poor, readings
from sim.identify.runs import Runs
from sim.identify.shooting import CLEARLY, Solution
from sim.identify.stretches import X
from sim.rig import Rig

WRONG = 1.5  # a factor by which a scale is off
PLAINLY_WRONG = 1.15  # the same, where no bent sensor could be the cause
DOUBTFUL = 1.05
HALVED = math.log(2)  # errors, as a logarithm
LOOSE = 0.005  # m: a cart may shake this much without its encoder's knowing
SLIGHT_BEND = math.radians(1)


def check_scales(pole: Solution, rig: Rig) -> tuple[Solution, list[str]]:
    """The fit, allowing for a sensor that is a little out of scale, and a note on any doubt."""
    sample = pole.shots[0].stretches
    runs, swept = sample.runs, np.ptp(sample.logged[..., X])
    margin = CLEARLY if swept > LOOSE else HALVED
    by_angle = pole if "gain" in pole.free else freed(pole, rig, ("gain",))
    by_cart = freed(pole, rig, ("reach",)) if swept else pole

    def factor_off(loose: Solution, scale: str) -> float:
        better = scale in pole.free or loose.beats(pole, margin)
        if not better or is_poor(loose):
            return 1.0
        value, error = abs(getattr(loose.model, scale)), SURELY * loose.uncertainties(rig)[scale]
        return float(max(value - error, 1 / (value + error)))

    gain_off, reach_off = factor_off(by_angle, "gain"), factor_off(by_cart, "reach")
    turned = _pole_turned(runs, f"{by_angle.model.gain:.3g} times as far as")
    moved = _cart_moved(runs, by_cart.model.reach)
    only_cart, only_angle = by_cart.beats(by_angle, HALVED), by_angle.beats(by_cart, CLEARLY)
    wrong = PLAINLY_WRONG if only_cart or runs.recorded else WRONG
    if reach_off > wrong and not only_angle:
        raise Misread(f"{runs.name}: {moved}")
    if gain_off > wrong:
        raise Misread(f"{runs.name}: {turned}")
    if gain_off > DOUBTFUL and not only_cart:
        return by_angle, [f"{turned}; if they are right, the sensor is bent. The fit allows for it"]
    if reach_off > DOUBTFUL:
        return pole, [f"{moved}; if they are right, the pivot may stick or the belt be slack"]
    if (bend := np.ptp(runs.angle_error(pole.model))) > SLIGHT_BEND:
        size = f"{math.degrees(bend):.1f}°"
        return pole, [f"the angle's sensor is bent, by {size} over a turn. The fit allows for it"]
    return pole, []


def blame_any_unit(runs: Runs, rig: Rig, start: Model) -> None:
    """A unit that is far off leaves no fit to start from, so begin again without trusting it."""
    assert runs.reading is not None
    moved = runs.x is not None and np.ptp(runs.x) > 0
    start = start._replace(reach=0.0)
    free = (*POLE, "reach") if moved else POLE
    if moved:
        (best, _), _ = readings(runs, rig, start, free)
        if not is_poor(best) and not 1 / WRONG < abs(best.model.reach) < WRONG:
            raise Misread(f"{runs.name}: {_cart_moved(runs, best.model.reach)}")
    if (span := np.ptp(runs.reading)) > math.pi:
        shrunk = replace(runs, theta=runs.reading / span, reading=runs.reading / span)
        if any(not is_poor(best) for best, _ in readings(shrunk, rig, start, free)):
            raise Misread(f"{runs.name}: {_pole_turned(runs, 'far less than')}")


def _pole_turned(runs: Runs, how_far: str) -> str:
    moved = runs.x is not None and np.ptp(runs.x) > LOOSE
    suspects = ("angle", "position") if moved else ("angle",)
    return f"the pole swings as if it turned {how_far} logged; {what_to_check(runs, *suspects)}"


def _cart_moved(runs: Runs, reach: float) -> str:
    return (
        f"the pole swings as if the cart moved {abs(reach):.3g} times as far as logged; "
        f"{what_to_check(runs, 'position', 'angle')}"
    )


def what_to_check(runs: Runs, *quantities: str) -> str:
    if runs.recorded:
        return "check the encoders' counts in the rig file"
    options = " and ".join(f"--{quantity}" for quantity in quantities)
    return f"check the units given with {options}"
