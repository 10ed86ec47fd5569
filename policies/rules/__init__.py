"""Ways to act that need no features, and the table of every kind of policy."""
