"""Ways to act, each with what its file stores, and the table of every kind of policy."""
