"""Random rigs and states."""

import math

from hypothesis import strategies as st

from sim import Rig


def between(low, high):
    return st.floats(low, high, allow_subnormal=False)


@st.composite
def rigs(draw, losses=True, integrators=("rk4",), heaviest_pole=0.5):
    cart, com = draw(between(0.2, 3)), draw(between(0.1, 1))
    pole, force = cart * draw(between(0.05, heaviest_pole)), cart * draw(between(5, 25))
    loss = between(0, 1) if losses else st.just(0.0)
    inertia = pole * com**2 * draw(between(1, 1.5))
    return Rig.model_validate(
        {
            "cart": {
                "mass": cart,
                "drag": 30 * cart * draw(loss),
                "friction": 0.2 * force * draw(loss),
                "travel": draw(between(0.6, 4)),
            },
            "pole": {"mass": pole, "com": com, "inertia": inertia, "damping": inertia * draw(loss)},
            "motor": {"max_force": force},
            "loop": {"integrator": draw(st.sampled_from(integrators))},
        }
    )


ALL_INTEGRATORS = ("rk4", "euler", "semi-implicit")
states = st.tuples(between(-1, 1), between(-2, 2), between(-math.pi, math.pi), between(-8, 8))
commands = between(-1, 1)
