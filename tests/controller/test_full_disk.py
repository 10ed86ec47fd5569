"""A write that finds no room names its file, spoils nothing, and works once there is room."""

import errno
import itertools
import os

import pytest

from controller import cli
from controller.key_file import load_key
from controller.service.keys import Keyring


@pytest.fixture
def cartpole(tmp_path, monkeypatch, capsys):
    """Runs a command on a disk with room for so many files, and gives any error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_config_path", lambda _: tmp_path / "config")

    def run(line, room):
        written = itertools.count()

        def sync(_):
            if next(written) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr("os.fsync", sync)
        monkeypatch.setattr("sys.argv", ["cartpole", *line.split()])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return capsys.readouterr().err if ended.value.code else None

    return run


@pytest.mark.parametrize(
    ("line", "room", "named"),
    [
        ("keys new ann", 0, "service.secret"),
        ("keys new ann", 1, "ann.key"),
        ("keys new ann", 2, "ann.client"),
        ("rigs gym -o mine.toml", 0, "mine.toml"),
        ("flash --sketch cart", 0, "core.c"),
        ("flash --sketch cart", 1, "core.h"),
    ],
)
def test_a_command_names_the_file_and_can_be_tried_again(cartpole, tmp_path, line, room, named):
    assert f"{named}: No space left on device" in cartpole(line, room)
    assert not [path for path in tmp_path.rglob("*") if path.name in (named, "ann.key")]
    assert cartpole(line, room=100) is None


def test_empty_files_in_the_keyring_are_in_nobodys_way(tmp_path):
    for name in ("service.secret", "ann.client"):
        (tmp_path / name).touch()
    (keyring := Keyring(tmp_path)).new("ann", "watch", tmp_path / "ann.key")
    key = load_key(tmp_path / "ann.key")
    assert (key.service, keyring.holders()[key.public].name) == (keyring.service_pair()[0], "ann")


def test_a_damaged_secret_is_named_and_kept(tmp_path):
    (secret := tmp_path / "service.secret").write_text('{"public": "')
    with pytest.raises(RuntimeError, match=r"service\.secret is damaged"):
        Keyring(tmp_path).service_pair()
    assert secret.read_text() == '{"public": "'
