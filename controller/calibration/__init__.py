"""From a tape measure, a kitchen scale and a wired board to a complete rig file."""
