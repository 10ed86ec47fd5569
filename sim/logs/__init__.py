"""Reads anybody's file of measurements as a `sim.log.Log`."""

from sim.logs.reading import read_logs, without_unwanted

__all__ = ["read_logs", "without_unwanted"]
