"""Output-feedback tuning: gains for the estimate that act like those learned for the true state.

An estimator with a wrong rig file reports a distorted state. Gains that are right for the true one
may then shake the cart, and so may gains that only undo the distortion seen in the recording.
"""

import numpy as np
from scipy.linalg import solve_discrete_lyapunov
from scipy.optimize import minimize

from policies.algorithms.lspi.linear_plant import LinearPlant
from sim.dynamics import Floats, linearised
from sim.estimator import NOISE_FLOOR, filter_of
from sim.rig import Rig
from sim.scales import kick, scales_of
from sim.sensors import variances_of

STRENGTHS = (0.8, 1.0, 1.2)  # of the motor, against the recorded one: a margin for the fit's error
PUSH = 0.3  # the RMS strength of a push, one every few seconds
RESTRAINT = 0.2  # against large changes, which lean on the fit more than it deserves
_UNSTABLE = 1e3  # more than the logarithm of any finite action gap


def tuned(gains: Floats, plant: LinearPlant, rig: Rig) -> Floats:
    """The G with the least mean (G · estimate − gains · state)², in the loop that G itself closes.

    That square is the action gap, the value that a command gives away,
    so no other G has a lower cost.
    """
    loops = [_Loop(plant, rig, strength) for strength in STRENGTHS]

    def cost(factors: Floats) -> float:
        mean = sum(loop.log_gap(factors * gains, gains) for loop in loops) / len(loops)
        return mean + RESTRAINT * float(np.sum((factors - 1) ** 2))

    starts = np.ones(4), np.array([0.7, 0.6, 0.8, 0.6])
    best = min(
        (minimize(cost, start, method="Nelder-Mead", tol=1e-2) for start in starts),
        key=lambda result: result.fun,
    )
    if loops[STRENGTHS.index(1.0)].log_gap(best.x * gains, gains) >= _UNSTABLE:
        raise RuntimeError(
            "no policy was found that balances the recorded rig with this rig file's estimates; "
            "use the default settings, or else mend the file with `cartpole identify` and give it "
            "as --rig"
        )
    return np.asarray(best.x * gains)


class _Loop:
    """The recorded plant and the rig file's estimator, both linear.

    Its variables are the true state, the estimate after this tick's reading, and the commands in
    flight. Every matrix here has a column for each of them.
    """

    def __init__(self, plant: LinearPlant, rig: Rig, strength: float) -> None:
        a, b, process_noise = plant.a, strength * plant.b[:, None], _shocks(plant, rig)
        model_a, model_b = linearised(rig)
        delay, reading = rig.loop.delay, _reading_gain(rig)
        variables = np.eye(8 + delay + 1)  # the last is this tick's command
        truth, estimate, commands = variables[:4], variables[4:8], variables[8:]
        next_truth = a @ truth + b @ commands[:1]
        guess = model_a @ estimate + model_b @ commands[:1]
        self._step = np.vstack([next_truth, guess + reading @ (next_truth - guess), commands[1:]])
        for command in commands[:delay]:
            truth = a @ truth + b * command
            estimate = model_a @ estimate + model_b * command
        self._truth, self._estimate = truth[:, :-1], estimate[:, :-1]  # when the command will act
        shocks = np.vstack([np.eye(4), reading, np.zeros((delay, 4))])
        variances = np.add(variances_of(rig), np.square(NOISE_FLOOR) if rig.encoders else 0.0)
        errors = np.vstack([np.zeros((4, 2)), reading[:, ::2], np.zeros((delay, 2))])
        self._noise = shocks @ process_noise @ shocks.T + errors * variances @ errors.T

    def log_gap(self, ours: Floats, ideal: Floats) -> float:
        command = ours @ self._estimate
        closed = self._step[:, :-1] + np.outer(self._step[:, -1], command)
        if (growth := abs(np.linalg.eigvals(closed)).max()) >= 1 - 1e-9:
            return _UNSTABLE * float(1 + growth)
        slip = command - ideal @ self._truth
        spread = solve_discrete_lyapunov(closed, self._noise)
        return float(np.log(abs(slip @ spread @ slip) + 1e-30))


def _shocks(plant: LinearPlant, rig: Rig) -> Floats:
    """The covariance of a period's shocks: those recorded, and pushes."""
    shocks = plant.shocks.copy()
    push = kick(scales_of(rig), PUSH)
    shocks[3, 3] += push**2 * rig.loop.period / 4
    return shocks


def _reading_gain(rig: Rig) -> Floats:
    """How much of an error in its guess the estimator takes back at a reading."""
    if (kalman := filter_of(rig)) is None:
        return np.eye(4)
    return np.column_stack([kalman.from_x, np.zeros(4), kalman.from_theta, np.zeros(4)])
