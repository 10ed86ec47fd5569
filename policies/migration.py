"""Policy files of earlier releases, brought to today's form as they are read.

The content has not been checked yet, so any part of it may be missing or of the wrong type.
"""

from typing import Any

# Format 1 listed these in this order, with no names.
_SCALES = "length", "omega", "catch", "half_travel"
_BRAKE = "edge", "period", "decay", "gain", "stopping", "halting", "coasting"

# In 0.1.0, a swing-up's tiles were the same for a falling pole as for a rising one.
_FIRST_SWING_TILES = {"two_way": False, "leads": [-2.0, 4.2]}


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """A copy of a file's content, without its `format`."""
    content = {key: value for key, value in stored.items() if key != "format"}
    if isinstance(features := content.get("features"), dict):
        if stored["format"] == 1:
            features = _with_names(features)
        if features.get("kind") == "swing" and not features.get("two_way"):
            features = features | _FIRST_SWING_TILES
        content["features"] = features
    return content


def has_unproven_score(stored: dict[str, Any]) -> bool:
    """0.1.0 did not say what had earned a score, so its weights may have been edited since."""
    score = stored.get("evaluation")
    return isinstance(score, dict) and score.get("earned_by") is None


def _with_names(features: dict[str, Any]) -> dict[str, Any]:
    features = dict(features)
    for old, new, names in (("scales", "scales", _SCALES), ("guard", "brake", _BRAKE)):
        if isinstance(features.get(old), list):
            features[new] = dict(zip(names, features.pop(old), strict=False))
    return features
