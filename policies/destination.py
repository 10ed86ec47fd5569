"""Where a new policy and its checkpoints go. A failure never replaces a better policy."""

import itertools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from policies.policy import POLICY_FILE, Policy, load
from policies.training import passes
from sim.files.outputs import check_output, holds_something


class Destination:
    """Make it before training, since it refuses an output that may not be replaced."""

    def __init__(self, output: Path, with_checkpoints: bool = False) -> None:
        check_output(output, POLICY_FILE)
        self.output, self._count = output, 0
        self._drafts: Path | None = None  # the folder that the checkpoints go to as they come
        if with_checkpoints:
            folder = _checkpoints_of(output)
            if not _only_checkpoints(folder):
                raise ValueError(
                    f"{folder} exists and holds more than checkpoints, so it is left alone; move "
                    "it, or name another output"
                )
            # An earlier run's checkpoints stay until this run's policy replaces theirs.
            spares = (Path(f"{folder}-{n}") for n in itertools.count(2))
            self._drafts = next(f for f in itertools.chain([folder], spares) if not f.exists())

    def add_checkpoint(self, policy: Policy) -> None:
        if self._drafts:
            self._count += 1
            self._drafts.mkdir(exist_ok=True)
            policy.save(self._drafts / f"{self._count:04}{self.output.suffix}")

    def save(self, policy: Policy) -> Path:
        """Returns the file written: the output, or for a failure perhaps one beside it."""
        path = next(path for path in self._names() if _may_take(path, policy))
        policy.save(path)
        folder = _checkpoints_of(path)
        if self._drafts and self._drafts != folder and _only_checkpoints(folder):
            if folder.exists():
                shutil.rmtree(folder)
            self._drafts.rename(folder)
        return path

    def _names(self) -> Iterator[Path]:
        output = self.output
        yield output
        for number in itertools.count(1):
            tag = "failed" if number == 1 else f"failed-{number}"
            yield output.with_name(f"{output.stem}-{tag}{output.suffix}")


def _may_take(path: Path, policy: Policy) -> bool:
    if passes(policy) or not (holds_something(path) or path.is_dir()):
        return True
    try:
        old, new = load(path).evaluation, policy.evaluation
    except ValueError:
        return False
    return old is not None and new is not None and old.success_rate <= new.success_rate


def _checkpoints_of(policy_file: Path) -> Path:
    return policy_file.with_name(f"{policy_file.stem}-checkpoints")


def _only_checkpoints(folder: Path) -> bool:
    """Whether it is absent, or holds only numbered policy files."""
    if folder.is_symlink() or folder.is_file():
        return False
    return all(
        re.fullmatch(r"\d{4,}", file.stem) and file.is_file() and POLICY_FILE.recognises(file)
        for file in (folder.iterdir() if folder.exists() else ())
    )
