"""Published experiments, rerun over many seeds on the learners that `train` uses."""
