"""A plant of the user's own, whose code runs in a process apart from the loop's."""
