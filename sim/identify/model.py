"""What a fit adjusts, and the rig that follows from it."""

import math
from typing import NamedTuple

from sim.actuators import IMMOVABLE
from sim.arithmetic import clamp, shrunk
from sim.dynamics import Physics
from sim.jit import compiled
from sim.rig import Rig

LONGEST_DELAY = 0.25  # s
ELECTRICAL = 0.8  # the share of a cart's drag that is taken to be back-EMF
POLE = ("length", "decay", "rubbing", "zero")
BEND = ("gain", "bend_sin", "bend_cos")
MOTOR = ("max_force", "drag", "friction", "dead_zone", "drop", "pull", "delay")


class Model(NamedTuple):
    length: float  # m, the pole's effective length
    decay: float  # 1/s, the pole's damping / inertia
    pole_mass: float
    max_force: float
    drag: float
    friction: float
    rubbing: float = 0.0  # rad/s², the pivot's dry friction / inertia
    dead_zone: float = 0.0
    drop: float = 0.0  # the share of the dead zone that is a voltage drop: see `DriverLosses`
    pull: float = 0.0  # m/s² toward +x, as from a sloping track or a cable
    delay: float = 0.0  # s from a logged command to its force
    zero: float = 0.0  # rad that the angle reads when the pole is upright
    gain: float = 1.0  # rad that the pole turns for each one logged
    bend_sin: float = 0.0  # rad of error that goes with the angle's sine, and
    bend_cos: float = 0.0  # with its cosine
    reach: float = 1.0  # metres that the pole feels for each metre logged
    integrator: str = "rk4"

    def but(self, values: dict[str, float]) -> "Model":
        return self._replace(**values)  # type: ignore[arg-type]

    def with_true_sensor(self) -> "Model":
        """For a log whose angle has been corrected."""
        return self._replace(zero=0.0, gain=1.0, bend_sin=0.0, bend_cos=0.0)


def model_of(rig: Rig) -> Model:
    pole, cart = rig.pole, rig.cart
    return Model(
        length=pole.length,
        decay=pole.damping / pole.inertia,
        pole_mass=pole.mass,
        max_force=rig.motor.max_force,
        drag=cart.drag,
        friction=cart.friction,
        rubbing=pole.friction / pole.inertia,
        dead_zone=rig.motor.dead_zone,
    )


def rig_values(model: Model, rig: Rig) -> dict[str, float]:
    """The model by a rig file's keys. The cart keeps its mass, and the pole its shape."""
    com = model.length * min(1.0, rig.pole.com / rig.pole.length)
    inertia = model.pole_mass * com * model.length
    return {
        "pole.mass": model.pole_mass,
        "pole.com": com,
        "pole.inertia": inertia,
        "pole.damping": model.decay * inertia,
        "pole.friction": model.rubbing * inertia,
        "motor.max_force": model.max_force,
        "motor.dead_zone": model.dead_zone,
        "cart.drag": model.drag,
        "cart.friction": model.friction,
    }


def with_pole_mass(model: Model, rig: Rig) -> Model:
    """With the rig file's own pole mass, and the forces that give the whole the same motion."""
    heavier = (rig.cart.mass + rig.pole.mass) / (rig.cart.mass + model.pole_mass)
    forces = {name: heavier * getattr(model, name) for name in ("max_force", "drag", "friction")}
    return model.but({"pole_mass": rig.pole.mass, **forces})


def driven_physics(model: Model, rig: Rig) -> Physics:
    values = rig_values(model, rig)
    return Physics(
        mass=rig.cart.mass + model.pole_mass,
        moment=model.pole_mass * values["pole.com"],
        inertia=values["pole.inertia"],
        pole_mass=model.pole_mass,
        gravity=rig.gravity,
        drag=model.drag,
        friction=model.friction,
        damping=values["pole.damping"],
        max_force=model.max_force,
        pivot_friction=values["pole.friction"],
    )


def carried_physics(model: Model, rig: Rig) -> Physics:
    """The pole on a cart whose command is its acceleration, in m/s²."""
    return driven_physics(model, rig)._replace(
        mass=IMMOVABLE, max_force=IMMOVABLE * model.reach, drag=0.0, friction=0.0
    )


def lone_physics(model: Model, rig: Rig) -> Physics:
    """The cart when its pole is not logged: in a quick move, a hanging pole is left behind."""
    whole = driven_physics(model, rig)
    return whole._replace(mass=whole.mass - whole.moment**2 / whole.inertia, moment=0.0)


@compiled
class DriverLosses(NamedTuple):
    """The two ways in which a driver loses part of a command. Together they are its dead zone.

    Short pulses lose it from the command itself. A voltage drop loses it from the motor's
    current, which is the same while the motor drives or reverses, but weakens its braking at
    u = 0. A rig file does not tell the two apart. The fit must, or friction would take the blame.
    """

    pulse_loss: float = 0.0
    drop: float = 0.0
    back_emf: float = 0.0  # the command that it cancels, for each m/s
    bias: float = 0.0  # the effort that stands for the model's `pull`

    def net_command(self, sent: float, speed: float) -> float:
        """The u of the equations of motion, whose drag already holds the back-EMF."""
        u = shrunk(sent, self.pulse_loss)
        lost = clamp(u - self.back_emf * speed, -self.drop, self.drop)
        return (u - lost) / (1 - self.pulse_loss - self.drop) + self.bias


def losses_of(model: Model, rig: Rig) -> DriverLosses:
    drop = model.drop * model.dead_zone
    back_emf = ELECTRICAL * model.drag * (1 - model.dead_zone) / model.max_force
    bias = model.pull * (rig.cart.mass + model.pole_mass) / model.max_force
    return DriverLosses(model.dead_zone - drop, drop, back_emf, bias)


class Range(NamedTuple):
    low: float
    high: float
    scale: float  # a change that plainly alters the motion


def ranges(model: Model, rig: Rig) -> dict[str, Range]:
    mass, omega = rig.cart.mass, math.sqrt(rig.gravity / model.length)
    return {
        "length": Range(0.005, 20.0, model.length),
        "decay": Range(0.0, 50.0, 0.02 * omega),
        "pole_mass": Range(max(1e-4, 1e-3 * mass), min(100.0, 20 * mass), 0.05 * mass),
        "max_force": Range(max(1e-3, 0.01 * mass), 1e3 * mass, model.max_force),
        "drag": Range(0.0, 300 * mass, 0.2 * mass * omega),
        "friction": Range(0.0, 1e3 * mass, 0.05 * model.max_force),
        "rubbing": Range(0.0, 0.5 * omega**2, 0.005 * omega**2),
        "dead_zone": Range(0.0, 0.9, 0.05),
        "drop": Range(0.0, 1.0, 0.5),
        "pull": Range(-0.5, 0.5, 0.1),
        "delay": Range(-LONGEST_DELAY / 4, LONGEST_DELAY, rig.loop.period),
        "zero": Range(-math.pi / 4, math.pi / 4, 0.1),
        "gain": Range(0.05, 100.0, 0.3),
        "bend_sin": Range(-0.3, 0.3, 0.1),
        "bend_cos": Range(-0.3, 0.3, 0.1),
        "reach": Range(-1e5, 1e5, 1.0),
    }
