"""What the tests and the benchmarks share. It is not in the wheel."""
