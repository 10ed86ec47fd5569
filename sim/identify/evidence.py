"""Whether the logs determine a fitted value, so that it deserves to replace the rig file's."""

from sim.identify.model import Model, model_of, ranges, rig_values, with_pole_mass
from sim.rig import Rig

SURELY = 3  # standard errors
# The standard error of a well determined value, and of the roughest one that is ever written, as
# shares of the value. None: any, since the value may truly be zero. The first here that is not
# determined is given up first, since that may settle those after it.
TOLERANCES = {
    "delay": (0.3, 0.3),
    "pole_mass": (0.25, 1 / SURELY),
    "decay": (0.25, None),
    "friction": (0.25, None),
    "drag": (0.25, None),
    "max_force": (0.15, 0.15),
    "length": (0.01, 0.15),
}


class Evidence:
    """A fitted model, and the standard error of each value that was free."""

    def __init__(self, model: Model, errors: dict[str, float], rig: Rig) -> None:
        self._model, self._errors, self._rig = model, errors, rig

    def first_to_pin(self) -> str | None:
        """A value to hold at the rig file's while the others are fitted again."""
        for name in TOLERANCES:
            if name in self._errors and not self.determines(name):
                # Held at a mass that the logs contradict, the fit would bend all else to suit it.
                if name == "pole_mass" and self._contradicts(name):
                    continue
                return name
        return None

    def determines(self, name: str) -> bool:
        if name not in self._errors:
            return False
        value, error = getattr(self._model, name), self._errors[name]
        well, roughest = TOLERANCES[name]
        if name == "delay":  # it is written in whole ticks
            return bool(error <= well * max(abs(value), self._rig.loop.period))
        low, high, _ = ranges(self._model, self._rig)[name]
        if not 1.01 * low <= value <= 0.99 * high:  # the search only ran into its own bounds
            return False
        if error <= well * value:
            return True
        # A rough value is still better than one that the logs contradict.
        return self._contradicts(name) and (roughest is None or error <= roughest * value)

    def as_written(self, model: Model) -> Model:
        """Unless the pole's mass is determined, the same motion at the rig file's own."""
        return model if self.determines("pole_mass") else with_pole_mass(model, self._rig)

    def kept_decay(self, model: Model) -> float:
        """The decay of this model's pole, were it to keep the rig file's damping."""
        inertia = rig_values(self.as_written(model), self._rig)["pole.inertia"]
        return self._rig.pole.damping / inertia

    def _contradicts(self, name: str) -> bool:
        """Whether the rig file's value is too far from the fitted one for chance to explain."""
        model = self._model
        kept = self.kept_decay(model) if name == "decay" else getattr(model_of(self._rig), name)
        return bool(abs(getattr(model, name) - kept) > SURELY * self._errors[name])
