"""The folder of `flash --sketch`, in which only files that we wrote are ever replaced."""

from pathlib import Path

from firmware_bridge.build import Build
from firmware_bridge.toolchain import SOURCE_NAMES, sketch_files, sketch_name
from sim.files.outputs import holds_something, is_unedited, stamped
from sim.files.storage import write_whole


def save_sketch(build: Build, folder: Path) -> Path:
    """Write or renew the sketch, and return the file to open. The user's own files stay."""
    files, present = sketch_files(build, folder), sorted(folder.glob("[!.]*"))
    sources = [path for path in present if path.suffix in (".c", ".cpp", ".h", ".ino")]
    filled = [path for path in sources if holds_something(path)]
    ours = [path for path in filled if is_unedited(path.read_bytes(), "flash")]
    if folder.is_file() or (present and not ours):
        raise ValueError(f"{folder} exists, and may hold work of yours; name a new folder")
    in_the_way = (path for path in filled if path.name in {*files, *SOURCE_NAMES})
    if edited := [path.name for path in in_the_way if path not in ours]:
        raise ValueError(
            f"{folder} has edits in {', '.join(edited)}, so it is left alone; name a new folder, "
            "or delete what you no longer want"
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_whole(folder / name, stamped(content, "flash"))
    for path in ours:
        if path.name not in files:  # it was for another chip, or the folder has been renamed
            path.unlink()
    return folder / sketch_name(folder)
