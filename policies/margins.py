"""How stable a linear policy is, with the estimator and the delay in its loop."""
