"""What calibration found, in words, and what to type next."""

import math
import shlex
from pathlib import Path

from sim.actuators import actuator_of
from sim.feasibility import hindrances, swing_hindrances
from sim.rig import Rig


def verdict(rig: Rig, path: Path, port: str) -> str:
    motor, file = actuator_of(rig), shlex.quote(str(path))
    lines = [
        f"{path} is calibrated. Its motor gives the cart {motor.acceleration:.1f} m/s², and up to "
        f"{motor.top_speed(1.0, rig.cart.travel):.2f} m/s. Its pole swings to and fro in "
        f"{math.tau * math.sqrt(rig.pole.length / rig.gravity):.2f} s."
    ]
    if reasons := hindrances(rig):
        lines.append(f"It may be hard to balance: {'; '.join(reasons)}.")
    elif reasons := swing_hindrances(rig):
        lines.append(f"It should balance. It may be hard to swing up: {'; '.join(reasons)}.")
    else:
        lines.append("It should balance, and swing up.")
    lines += [
        "Next:",
        f"  cartpole train lspi --rig {file} -o balance.policy",
        f"  cartpole serve --rig {file} --port {shlex.quote(port)} --policy balance.policy",
    ]
    return "\n".join(lines)
