"""Ways to see a state, with the action values that are linear in what is seen."""
