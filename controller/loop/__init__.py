"""The control loop: its tick, its modes, its orders and its pilots."""
