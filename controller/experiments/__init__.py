"""Experiments and their figures: comparisons, trials on a plant, and the frequency response."""
