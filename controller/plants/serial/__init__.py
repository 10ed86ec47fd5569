"""A physical cart behind a serial port, with its homing, its limits and its faults."""
