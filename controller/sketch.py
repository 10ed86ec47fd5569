"""The folder of `flash --sketch`, in which only files that we wrote are ever replaced."""

import hashlib
from pathlib import Path

from firmware_bridge.build import Build
from firmware_bridge.toolchain import sketch_files, sketch_name
from sim.storage import write_whole

LEDGER = ".written"  # a line for each file that was ever written here: its hash and its name


def save_sketch(build: Build, folder: Path) -> Path:
    """Write or renew the sketch, and return the file to open. The user's own files stay."""
    files, ledger = sketch_files(build, folder), folder / LEDGER
    if ledger.is_file():
        written = set(ledger.read_text(encoding="utf-8", errors="replace").splitlines())
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} exists, and may hold work of yours; name a new folder")
    else:
        written = set()
    names = {line.partition(" ")[2] for line in written} | files.keys()
    old = [path for path in sorted(folder.glob("*")) if path.name in names]
    written |= {_line(name, content) for name, content in files.items()}
    if edited := [path.name for path in old if _line(path.name, path.read_bytes()) not in written]:
        raise ValueError(
            f"{folder} has edits in {', '.join(edited)}, so it is left alone; name a new folder, "
            "or delete what you no longer want"
        )
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(ledger, "\n".join(sorted(written)).encode())  # first, in case the rest is cut short
    for name, content in files.items():
        write_whole(folder / name, content)
    for path in old:
        if path.name not in files:  # it was for another chip
            path.unlink()
    return folder / sketch_name(folder)


def _line(name: str, content: bytes) -> str:
    plain = content.replace(b"\r\n", b"\n")  # git on Windows changes line endings unasked
    return f"{hashlib.sha256(plain).hexdigest()[:16]} {name}"
