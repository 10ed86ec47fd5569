"""Fitting a rig to logs of its motion. Read from `fitting.py`."""

from sim.identify.fitting import fit
from sim.identify.result import Estimate, Fit

__all__ = ["Estimate", "Fit", "fit"]
