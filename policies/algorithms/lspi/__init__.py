"""Least-squares policy iteration. Start reading at `iteration`."""
