"""Every check that `flash` and `serve` make of a rig file, with no board at hand."""

from typing import Any

from controller.calibration.draft import GUESSED_SCALE, GUESSES, dotted, word
from controller.plants.serial.builds import build_in
from controller.plants.serial.drive import Drive
from controller.plants.serial.limits import DRIVES, check_rig
from sim.checked import check
from sim.dynamics import stepping_of
from sim.estimator import filter_of
from sim.rig import Rig, usual_counts, with_keys
from sim.rig_file import parse_rig, parse_tables, rig_text
from sim.sizes import SIZES, check_sizes


def check_file(source: str) -> Rig | None:
    """The rig, or None if it has yet to be calibrated. Raises ValueError for anything else."""
    tables = parse_tables(text := rig_text(source), source)
    if wired := "board" in tables:
        build_in(source)
    rig = None if wired and not _is_calibrated(dotted(tables)) else parse_rig(text, source)
    try:
        if wired:
            check_sizes(tables)
            check_rig(rig or _as_if_calibrated(dotted(tables)))
        if rig:
            stepping_of(rig)
            filter_of(rig)
    except ValueError as error:
        raise ValueError(
            "\n".join(f"{source}: {line}" for line in str(error).split("\n"))
        ) from None
    return rig


def _drive_in(said: dict[str, Any]) -> type[Drive]:
    return DRIVES["stepper" if word(said["board.driver"]) == "step-dir" else "dc"]


def _is_calibrated(said: dict[str, Any]) -> bool:
    parts = ["motor", "pole", *(["cart"] if _drive_in(said).counts_the_cart else [])]
    return all(f"board.{part}_direction" in said for part in parts)


def _as_if_calibrated(said: dict[str, Any]) -> Rig:
    """What the builder typed, with a slow machine in place of all that calibration will measure."""
    drive, sizes = _drive_in(said), {key: size.usual for key, size in SIZES.items()}
    turn = usual_counts(said.get("encoders.angle")) or 4000
    unsaid = sizes | {drive.scale_key: GUESSED_SCALE, "encoders.counts_per_turn": turn}
    measured = drive.guesses | {"cart.drag": 100.0}
    typed = check(Rig, with_keys({}, GUESSES | unsaid | measured | said), strict=True)
    return typed.changed(measured)
