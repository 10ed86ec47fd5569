"""Logs from a simulator that shares no code with ours, and has a smooth law of friction."""

import math
from dataclasses import replace

import numpy as np

from sim import load_rig
from sim.log import Log

STEP = 5e-4  # s


def random_rig(rng):
    def between(low, high):
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    cart, com = between(0.2, 3), between(0.1, 0.6)
    pole = cart * between(0.05, 0.5)
    force, inertia = (cart + pole) * between(6, 25), pole * com**2 * rng.uniform(1, 1.4)
    return load_rig("pendule-pi").changed(
        {
            "cart.mass": cart,
            "cart.drag": (cart + pole) * between(2, 30),
            "cart.friction": force * rng.uniform(0, 0.12),
            "pole.mass": pole,
            "pole.com": com,
            "pole.inertia": inertia,
            "pole.damping": inertia * between(0.02, 0.4),
            "motor.max_force": force,
        }
    )


def ratios(rig):
    """What motion alone can show, by the names that a fit gives them."""
    cart, pole, force = rig.cart, rig.pole, rig.motor.max_force
    return {
        "effective_length": pole.inertia / (pole.mass * pole.com),
        "damping_rate": pole.damping / pole.inertia,
        "top_speed": force / cart.drag,
        "dead_band": cart.friction / force,
        "time_constant": (cart.mass + pole.mass) / cart.drag,
    }


def stepped(
    rig, seconds=15, interval=0.02, delay=0.0, noise=0.0, seed=0, sizes=(0.15, 0.8), steady=0.3
):
    """Random steps of the command, turned back near the ends, seen through the rig's encoders."""
    rng, rows, each = np.random.default_rng(seed), [], round(interval / STEP)
    x, v, theta, omega, u = 0.0, 0.0, math.pi - 0.4, 0.0, 0.0
    for row in range(round(seconds / interval)):
        if rng.random() < interval / steady:
            u = rng.choice([-1, 1]) * rng.uniform(*sizes)
        if abs(x + 0.2 * v) > 0.3:
            u = -math.copysign(u, x + 0.2 * v)
        rows.append((row * interval, x, theta, float(u)))
        for k in range(row * each, (row + 1) * each):
            sent = (k - round(delay / STEP)) // each
            push = rows[sent][3] if sent >= 0 else 0.0
            a, alpha = _accelerations(rig, v, theta, omega, push)
            half_v, half_omega = v + a * STEP / 2, omega + alpha * STEP / 2
            a, alpha = _accelerations(rig, half_v, theta + omega * STEP / 2, half_omega, push)
            x, theta = x + half_v * STEP, theta + half_omega * STEP
            v, omega = v + a * STEP, omega + alpha * STEP
    time, x, theta, u = np.transpose(rows)
    per_metre, per_rad = rig.encoders.counts_per_metre, rig.encoders.counts_per_turn / math.tau
    x = np.round(rng.normal(x, noise) * per_metre) / per_metre
    return Log("made up", time, x, np.round(rng.normal(theta, noise) * per_rad) / per_rad, u)


def taking(log, rows):
    columns = {name: getattr(log, name) for name in ("time", "x", "theta", "u")}
    return replace(log, **{name: c[rows] for name, c in columns.items() if c is not None})


def _accelerations(rig, v, theta, omega, u):
    cart, pole, sin, cos = rig.cart, rig.pole, math.sin(theta), math.cos(theta)
    force = rig.motor.max_force * u - cart.drag * v - cart.friction * math.tanh(v / 2e-3)
    arm = pole.mass * pole.com
    # With the cart held, the pole would turn at `free`; each m/s² of the cart takes `lever` off.
    free = (arm * rig.gravity * sin - pole.damping * omega) / pole.inertia
    lever = arm * cos / pole.inertia
    a = (force + arm * (omega**2 * sin - free * cos)) / (cart.mass + pole.mass - arm * cos * lever)
    return a, free - lever * a
