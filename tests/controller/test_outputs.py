"""No command replaces a file unless it is that command's own earlier output."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.io import loadmat, savemat
from typer.testing import CliRunner

import policies
from controller import cli
from controller.key_file import load_key
from controller.recording.export import COLUMNS
from controller.service.keys import Keyring
from harness.running import cartpole
from policies import training
from policies.studies import runs
from tests.controller.recording.taping import Tape, swapping

MEASURED = "time,x,x_dot,theta,theta_dot,u\n0,0,0,0.1,0,0\n"
FIRST_COLUMNS = (  # as the first release exported them
    "time,x,x_dot,theta,theta_dot,u,tick,command,mode,homed,x_ahead,x_dot_ahead,theta_ahead,"
    "theta_dot_ahead,zero,noise,braked,late_ms,compute_ms,missed,acting,policy,policy_name,owner,"
    "fault,events"
)


def run(line):
    words = line.split()
    return CliRunner().invoke(cli.build(words[0]), words, catch_exceptions=False).stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def somebodys(path):
    """A file of the format that its name says, which cartpole did not write."""
    path.parent.mkdir(exist_ok=True)
    if path.suffix in (".png", ".svg"):
        Figure().savefig(path)
    elif path.suffix == ".mat":
        savemat(path, {"time": [0.0], "x": [0.1]})
    elif path.suffix == ".jsonl":
        path.write_text('{"time": 0.0, "x": 0.1}\n')
    else:
        path.write_text(MEASURED if path.suffix == ".csv" else "# To do\n[cart] oil the wheels\n")


@pytest.fixture(scope="module")
def tape(trained):
    return swapping(Tape(trained().rig), trained(), trained("lspi"))


@pytest.fixture
def folder(tmp_path, monkeypatch, tape, trained):
    """The current folder, with a recording and a policy."""
    monkeypatch.chdir(tmp_path)
    tape.save(tmp_path / "run.mcap")
    trained().save("good.policy")
    return tmp_path


@pytest.fixture
def no_long_work(monkeypatch):
    def fail(*_, **__):
        raise AssertionError("the work began")

    for target in ("sim.identify.fit", "policies.evaluation.evaluate"):
        monkeypatch.setattr(target, fail)
    monkeypatch.setattr(training, "run", fail)
    monkeypatch.setattr(runs, "run_all", fail)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("train lqr -o {}", "notes"),
        ("train lqr -o {}", "notes.policy"),
        ("train lqr -o p.policy --keep all", "p-checkpoints/notes"),
        ("eval good.policy --record {}", "notes.mcap"),
        ("export run.mcap -o {}", "log.csv"),
        ("export run.mcap -o {}", "log.mat"),
        ("plot run.mcap -o {}", "photo.png"),
        ("plot good.policy -o {}", "drawing.svg"),
        ("plot run.mcap", "run.mcap.png"),
        ("identify run.mcap -o {}", "notes.toml"),
        ("identify run.mcap --rig gym -o {}", "notes.txt"),
        ("identify run.mcap -o rig.toml --plot {}", "photo.png"),
        ("study lspi-samples -o out", "out/lspi-samples.md"),
        ("study lspi-samples -o out", "out/lspi-samples-steps.png"),
        ("study all -o out", "out/sarsa-curves.csv"),
        ("sweep lqr -o out", "out/sweep.csv"),
        ("sweep lqr -o out", "out/sweep-seeds.csv"),
        ("keys new ann", "ann.key"),
        ("emulate --link board --seconds 0 --truth {}", "log.jsonl"),
    ],
)
def test_somebodys_file_is_refused_before_the_work(folder, no_long_work, line, name):
    somebodys(folder / name)
    before = contents(folder)
    with pytest.raises(ValueError, match="exists and"):
        run(line.format(name))
    assert contents(folder) == before


@pytest.mark.parametrize(
    "line",
    [
        "train lqr -o notes.txt",
        "train lqr -o net.ONNX",
        "eval good.policy --record run.csv",
        "export run.mcap -o run.xlsx",
        "plot run.mcap -o run.jpg",
        "identify run.mcap -o rig.json",
        "calibrate --rig rig.csv --port board",
        "keys new ann -o ann.png",
        "emulate --link board --seconds 0 --truth truth.csv",
    ],
)
def test_a_name_that_promises_another_format_is_refused(folder, no_long_work, line):
    before = contents(folder)
    with pytest.raises(ValueError, match=r"name it|end its name"):
        run(line)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("train lqr --keep all -o {}", "lqr.v2"),
        ("export run.mcap -o {}", "run.csv"),
        ("export run.mcap -o {}", "run.MAT"),
        ("plot good.policy -o {}", "curve.png"),
        ("plot good.policy -o {}", "curve.svg"),
        ("study lspi-samples --seeds 1 --jobs 1 --set iterations=2 -o .", "lspi-samples.md"),
        ("emulate --link board --seconds 0.05 --truth {}", "truth.jsonl"),
    ],
)
def test_an_empty_file_or_an_earlier_output_is_replaced(folder, line, name):
    (folder / name).touch()
    command = (lambda line: cartpole(*line.split())) if "emulate" in line else run
    command(line.format(name))
    names, written = contents(folder).keys(), (folder / name).stat()
    command(line.format(name))
    assert written.st_size and (folder / name).stat().st_mtime_ns > written.st_mtime_ns
    assert contents(folder).keys() == names


@pytest.mark.parametrize("name", ["run.csv", "run.mat"])
def test_an_export_from_before_the_newest_columns_is_replaced(folder, name):
    (folder / name).write_text(f"{FIRST_COLUMNS}\n")
    run(f"export run.mcap -o {name}")
    assert (folder / name).stat().st_size > 1000


@pytest.mark.parametrize("headings", [f"{FIRST_COLUMNS},notes", ",".join([*COLUMNS, "notes"])])
def test_an_export_that_somebody_has_added_to_is_kept(folder, headings):
    (folder / "run.csv").write_text(f"{headings}\n")
    with pytest.raises(ValueError, match="left alone"):
        run("export run.mcap -o run.csv")


def test_a_header_is_replaced_only_until_somebody_edits_it(folder):
    for _ in range(2):
        assert ".bak" not in run("export good.policy -o policy.h")
    written = (header := folder / "policy.h").read_bytes()
    for edited in (written.replace(b"DELAY ", b"DELAY 1 + ", 1), written + b"// mine\n"):
        header.write_bytes(edited)
        with pytest.raises(ValueError, match="edits of yours"):
            run("export good.policy -o policy.h")
        assert header.read_bytes() == edited


def test_a_header_with_no_stamp_is_replaced_and_kept(folder):
    (folder / "policy.h").write_text(old := "/* Written by `cartpole export` */\n// mine\n")
    assert "policy.h.bak" in run("export good.policy -o policy.h")
    assert "cartpole_step" in (folder / "policy.h").read_text(encoding="utf-8")
    assert (folder / "policy.h.bak").read_text() == old


def test_a_policy_is_saved_over_no_other_file(folder, trained):
    with pytest.raises(ValueError, match="not a policy file"):
        trained().save((folder / "run.mcap").rename("run"))


def test_only_a_revoked_key_is_replaced(folder):
    keyring, file = Keyring(folder / "keys"), folder / "lab.key"
    keyring.new("ann", "watch", file)
    with pytest.raises(ValueError, match="not a revoked key"):
        keyring.new("bob", "watch", file)
    keyring.revoke("ann")
    keyring.new("bob", "watch", file)
    assert keyring.holders()[load_key(file).public].name == "bob"


def test_a_mat_file_holds_what_the_csv_does(folder):
    run("export run.mcap -o run.csv")
    run("export run.mcap -o run.mat")
    with (folder / "run.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    mat = loadmat(folder / "run.mat")
    for name in set(COLUMNS) - {"events"}:
        if mat[name].dtype == np.float64:
            assert mat[name].tolist() == [[float(row[name])] for row in rows]
        else:
            assert [text.rstrip() for text in mat[name]] == [row[name] for row in rows]
    events = [(float(row["time"]), row["events"]) for row in rows if row["events"]]
    assert events == list(zip(mat["event_times"].flat, map(str.rstrip, mat["events"]), strict=True))


def failing(output, *more):
    with pytest.raises(RuntimeError, match="only 0 of 1000") as failure:
        run(f"train lspi --preset thesis --set iterations=2 -o {output} {' '.join(more)}")
    return str(failure.value)


def test_a_failed_policy_goes_beside_a_good_one_with_its_checkpoints(folder):
    run("train lqr -o good.policy --keep all")
    before = contents(folder)
    said = failing("good.policy", "--keep all")
    assert said.startswith("good-failed.policy was written and good.policy left as it was")
    assert contents(folder).items() > before.items()
    assert policies.load("good-failed.policy").evaluation.successes == 0
    assert len(list((folder / "good-failed-checkpoints").iterdir())) == 2


def test_a_failed_policy_replaces_only_one_that_is_known_to_be_no_better(folder, trained):
    somebodys(folder / "good-failed.policy")
    replace(trained(), weights=1.1 * trained().weights).save("good-failed-2.policy")
    before = contents(folder)
    for seed in "12":
        failing("good.policy", "--seed", seed)
    assert contents(folder).items() > before.items()
    assert contents(folder).keys() - before.keys() == {folder / "good-failed-3.policy"}
    assert policies.load("good-failed-3.policy").seed == 2
    assert json.loads(run("train lqr -o good-failed-3.policy --json"))["file"].endswith("-3.policy")
