"""Policies from other programs, and for them."""
