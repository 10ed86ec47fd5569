import csv
import math
import os
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.io import loadmat

from controller.recording import plots, summary
from controller.recording.export import export
from controller.recording.reader import Recording
from controller.recording.summary import UNFINISHED, summarise
from harness.running import cartpole, cartpole_json
from tests.controller.recording.taping import Tape, rewritten


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("command", [["show"], ["export", "-o", "run.csv"]])
def test_reading_a_recording_loads_no_compiler(command, recorded, tmp_path):
    listing = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    loaded = cartpole(*command, recorded, cwd=tmp_path, env=listing).stderr
    assert "controller.recording.reader" in loaded
    assert "numba" not in loaded


def test_show_agrees_with_the_ticks(recorded, tape):
    shown = cartpole_json("show", recorded)
    angles = [tick.sample.theta for tick in tape.ticks if tick.mode == "running"]
    assert shown["ticks"] == len(tape.ticks)
    assert shown["upright_s"] == pytest.approx(0.02 * len(angles))
    assert shown["rms_angle_deg"] == pytest.approx(math.degrees(np.mean(np.square(angles)) ** 0.5))
    assert shown["ending"] == "stopped by the service's computer"
    assert (
        "stopped by the service's computer"
        in cartpole("show", recorded.rename(recorded.with_suffix(""))).stdout
    )


def test_show_says_who_drove_even_in_a_recording_that_holds_no_counts(pair, tmp_path):
    tape = Tape(pair[0].rig)
    tape.give(pair[0], "first")
    tape.start_agent("balance")
    while (tick := tape.run(1)[0]).mode != "running":
        tape.act(0.0, tick.tick)
    tape.run(149)
    tape.give(pair[1], "second")
    tape.run(50)

    def without_counts(tick):
        return {key: tick[key] for key in tick.keys() - {"driver", "drivers", "overridden"}}

    old = rewritten(tape.save(tmp_path / "a.mcap"), tmp_path / "b.mcap", without_counts)
    assert summarise(Recording(old))["drivers"] == {"policy": 0, "agent": 1, "fallback": 199}
    shown = cartpole("show", old).stdout
    assert "the fallback policy 99.5% (199), the agent 0.5% (1)" in shown
    assert f"first ({pair[0].id}) 74.5%, second ({pair[1].id}) 25%" in shown


@pytest.mark.parametrize("batch", [7, summary.BATCH])
def test_timing_percentiles_are_numpys(recorded, tmp_path, tape, monkeypatch, batch):
    monkeypatch.setattr(summary, "BATCH", batch)
    late = np.random.default_rng(0).lognormal(size=len(tape.ticks) + 1)
    timed = rewritten(recorded, tmp_path / "a.mcap", lambda t: t | {"late_ms": late[t["tick"]]})
    timing = summarise(Recording(timed))["timing"]
    expected = np.percentile(late[1:], [50, 99, 100], method="inverted_cdf")
    got = [timing[f"late_{name}_ms"] for name in ("p50", "p99", "max")]
    assert got == [float(f"{value:.2e}") for value in expected]


def test_a_run_cut_short_is_not_given_an_ending(recorded, tmp_path):
    cut = rewritten(recorded, tmp_path / "a.mcap", lambda t: t if t["tick"] < 150 else None)
    assert summarise(Recording(cut))["ending"] == UNFINISHED


def test_export_gives_what_was_measured_and_applied(recorded, tape, tmp_path):
    assert cartpole_json("export", recorded, "-o", tmp_path / "a.csv")["rows"] == len(tape.ticks)
    rows = table(tmp_path / "a.csv")
    assert list(rows[0])[:8] == ["time", "x", "x_dot", "theta", "theta_dot", "u", "tick", "command"]
    for key in ("x", "theta"):
        assert [float(row[key]) for row in rows] == [
            getattr(tick.sample, key) for tick in tape.ticks
        ]
    sent = [tick.u for tick in tape.ticks]
    assert [float(row["command"]) for row in rows] == sent
    assert [float(row["u"]) for row in rows] == [0.0, *sent[:-1]]  # one tick of delay


@pytest.mark.parametrize(
    "state", [[1e-7, 1e22, 5e-324, -0.0], ["NaN", "Infinity", "-Infinity", 0.1 + 0.2]]
)
def test_every_float_reads_back_from_csv(recorded, tmp_path, state):
    odd = rewritten(recorded, tmp_path / "a.mcap", lambda tick: tick | {"state": state})
    export(Recording(odd), tmp_path / "a.csv")
    row = table(tmp_path / "a.csv")[-1]
    cells = [cell for name, cell in row.items() if name.endswith("_ahead")]
    assert [repr(float(cell)) for cell in cells] == [repr(float(value)) for value in state]


def test_mat_holds_what_csv_does(recorded, tmp_path):
    for name in ("a.csv", "a.mat"):
        export(Recording(recorded), tmp_path / name)
    rows, variables = table(tmp_path / "a.csv"), loadmat(tmp_path / "a.mat")
    for name in rows[0]:
        cells = [row[name] for row in rows if name != "events" or row[name]]
        if variables[name].dtype == float:
            assert variables[name][:, 0].tolist() == list(map(float, cells))
        else:
            assert [text.rstrip() for text in variables[name]] == cells
    times = [float(row["time"]) for row in rows if row["events"]]
    assert variables["event_times"][:, 0].tolist() == times != []


def test_export_gives_who_drove_and_the_name_of_the_run(recorded, tmp_path):
    def in_an_agents_run(tick):
        acting = "agent" if tick["tick"] % 2 else "policy"
        return tick | {"acting": acting, "agent_state": tick["state"]}

    named = rewritten(recorded, tmp_path / "a.mcap", in_an_agents_run, {"run_name": "heavy pole"})
    export(Recording(named), tmp_path / "a.csv")
    for row in table(tmp_path / "a.csv"):
        commander = "agent" if int(row["tick"]) % 2 else "fallback"
        assert (row["driver"], row["run_name"]) == (commander, "heavy pole")


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("a;=1+1", "a;'=1+1"),
        ('lspi-2, "θ"\nbest', 'lspi-2, "θ"\nbest'),
    ],
)
def test_users_text_stays_text_in_a_spreadsheet(recorded, tmp_path, name, cell):
    named = rewritten(recorded, tmp_path / "a.mcap", lambda t: t | {"policy_name": name})
    export(Recording(named), tmp_path / "a.csv")
    assert {row["policy_name"] for row in table(tmp_path / "a.csv")} == {cell}


def test_no_output_replaces_a_recording(recorded, tmp_path):
    before = recorded.read_bytes()
    (link := tmp_path / "link.png").symlink_to(recorded)
    (other := tmp_path / "other.csv").write_bytes(before)
    for output in (recorded, link, other):
        with pytest.raises(ValueError, match=r"end its name|left alone"):
            export(Recording(recorded), output)
    with pytest.raises(ValueError, match="left alone"):
        plots.plot(recorded, link)
    assert recorded.read_bytes() == other.read_bytes() == before


def test_a_failed_export_leaves_the_old_file(recorded, tmp_path):
    bad = rewritten(recorded, tmp_path / "a.mcap", lambda t: t if t["tick"] < 99 else {"tick": 1})
    export(Recording(recorded), output := tmp_path / "a.csv")
    old = output.read_bytes()
    with pytest.raises(ValueError, match="not as cartpole writes"):
        export(Recording(bad), output)
    assert output.read_bytes() == old
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("content", "told"), [(None, "no such file"), (b"", "not a recording"), (b"a,b", "not a rec")]
)
def test_what_is_no_recording_is_refused(tmp_path, content, told):
    if content is not None:
        (tmp_path / "a.mcap").write_bytes(content)
    assert told in cartpole("show", tmp_path / "a.mcap", code=2).stderr


def test_plot_draws_a_recording_as_png(recorded, tmp_path):
    cartpole("plot", recorded, cwd=tmp_path)
    pixels = (255 * imread(tmp_path / "run.mcap.png")[..., :3]).round()
    for colour in (plots.BLUE, plots.TEAL, plots.VIOLET):
        assert (pixels == list(bytes.fromhex(colour[1:]))).all(axis=-1).sum() > 100


def test_plot_draws_a_learning_curve_as_svg_whatever_its_names(trained, tmp_path):
    curve = {"iteration": [1, 2, 3], r"$\nonsense$": [5, 1, 0], "trial_steps": [9, 90, 6000]}
    replace(trained(), curve=curve).save(tmp_path / "$^$.policy")
    plots.plot(tmp_path / "$^$.policy", tmp_path / "a.SVG")
    assert ElementTree.parse(tmp_path / "a.SVG").getroot().tag.endswith("svg")
    assert "trial steps" in (tmp_path / "a.SVG").read_text()
    with pytest.raises(ValueError, match=r"\.png, \.svg or \.pdf"):
        plots.plot(tmp_path / "$^$.policy", tmp_path / "a.gif")


def test_a_long_trace_is_thinned_without_losing_a_spike():
    time, value = plots.envelope((row, 7.0 * (row == 31_337)) for row in range(50_000))
    assert len(time) <= 2 * plots.BUCKETS
    assert (time[0], time[-1], value.max()) == (0, 49_999, 7)
    assert abs(time[value.argmax()] - 31_337) < 10
