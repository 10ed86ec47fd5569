"""A policy with its estimator and its guard, as one C header.

The C is in `c/`, in fragments whose `$names` are filled with the numbers of a rig and a policy.
"""
