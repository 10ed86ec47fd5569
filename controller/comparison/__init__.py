"""Controllers side by side, and a recorded run beside its simulation."""
