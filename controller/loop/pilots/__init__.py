"""Whatever commands the motor."""
