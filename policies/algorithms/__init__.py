"""The learners, and the MDP that they train in."""
