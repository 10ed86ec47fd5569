import re
from pathlib import Path

import pytest

import sim
from sim import feasibility
from sim.rig_file import SHIPPED, format_rig, parse_rig, rig_text, save_rig_text, updated_rig_text

TEXT = rig_text("pendule-pi")


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_rigs_load_can_be_balanced_and_survive_rewriting(name):
    rig = sim.load_rig(name)
    assert rig.name == name
    assert feasibility.hindrances(rig) == []
    assert parse_rig(format_rig(rig)) == rig


def test_a_stored_file_of_format_1_opens_whole():
    rig = sim.load_rig(Path(__file__).parent / "samples" / "format-1.toml")
    assert (rig.cart.travel, rig.encoders.counts_per_turn, rig.loop.delay) == (0.9, 2400, 1)
    assert (rig.board.driver, rig.board.motor_direction) == ("two-input", -1)
    assert rig.pole.inertia == pytest.approx(0.08 * 0.5**2 / 3)  # a rod 0.5 m long, about its end


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("max_force =", "max_froce =", "did you mean motor.max_force (N)?"),
        ("[encoders]", "[encoder]", "did you mean encoders?"),
        ("counts_per_metre", "counts_per_meter", "encoders.counts_per_metre (counts/m)"),
        ("[motor]\n", "", "pole.max_force is not a known key; did you mean motor.max_force (N)?"),
        ("mass = 0.451", 'mass = "heavy"', "cart.mass (kg) should be a valid number, not 'heavy'"),
        ("mass = 0.451", "mass = true", "cart.mass (kg) should be a valid number"),
        ("mass = 0.451", "mass = -1", "cart.mass (kg) should be greater"),
        ("mass = 0.451", "mass = nan", "cart.mass (kg) should be a finite number"),
        ("mass = 0.451", "mass = 0,451", "decimal point"),
        ("mass = 0.451", "mass = 0.451\nMass = 1", "mass is given twice"),
        ("travel = 0.846", "travel = 846", "cart.travel (m) should be less"),
        ("travel = 0.846", "", "cart.travel (m) is missing"),
        ("inertia = 0.009035", "inertia = 0.001", "inertia (kg·m²) cannot be less than mass"),
        ("delay = 1", "delay = 1.5", "loop.delay (ticks) should be a valid integer"),
        ('"rk4"', '"rk45"', "choose from rk4, euler, semi-implicit"),
        ("format = 1", "format = 2", "upgrade"),
        ("# A belt", "A belt", "# before a comment or title"),
    ],
)  # fmt: skip
def test_a_mistake_is_named(right, wrong, named):
    with pytest.raises(ValueError, match=re.escape(named)):
        parse_rig(TEXT.replace(right, wrong))


def test_a_file_as_windows_saves_it_in_any_case_is_the_same_rig(tmp_path):
    typed = TEXT.replace("[cart]", "[Cart]").replace("drag", "DRAG").replace("rk4", "RK4")
    (file := tmp_path / "rig.toml").write_bytes(typed.replace("\n", "\r\n").encode("utf-8-sig"))
    assert sim.load_rig(file) == sim.load_rig("pendule-pi")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (TEXT.encode("utf-16"), "UTF-8"),
        (b"#" * 70_000, "too large"),
        (b"a = " + b"[" * 9000, "deep"),
    ],
)
def test_a_file_that_is_no_rig_is_refused(tmp_path, content, named):
    (file := tmp_path / "rig.toml").write_bytes(content)
    with pytest.raises(ValueError, match=named):
        sim.load_rig(file)


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "[[{}]]", "a = {{{} = 1}}"])
@pytest.mark.parametrize("read", [parse_rig, lambda text: updated_rig_text(text, {})])
def test_a_key_of_endless_parts_is_refused_before_it_is_read(form, read):
    with pytest.raises(ValueError, match="line 2 has too many dots"):
        read("# a rig\n" + form.format(".".join(2000 * "a")))


def test_a_comment_may_be_a_row_of_dots():
    assert parse_rig(f"# {300 * '.'}\n{rig_text('gym')}") == sim.load_rig("gym")


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(ValueError, match="did you mean pendule-pi"):
        sim.load_rig("pendulum-pi")


def test_a_point_mass_is_a_pole():
    rig = parse_rig(TEXT.replace("0.009035", "0.00804"))
    assert rig.pole.length == pytest.approx(rig.pole.com, rel=1e-4)


def test_a_rods_inertia_follows_its_changes_and_a_measured_one_stays():
    rod = parse_rig(format_rig(sim.load_rig("gym")))  # as a policy file holds it
    longer = rod.changed({"pole.com": 0.75}).changed({"pole.mass": 0.2})
    assert longer.pole.inertia == pytest.approx(0.2 * 1.5**2 / 3)  # a rod, about its end
    assert rod.changed({"pole.com": 0.1}).pole.length == pytest.approx(2 / 3 * 0.2)
    assert sim.load_rig("pendule-pi").changed({"pole.com": 0.1}).pole.inertia == 0.009035


def test_another_sensor_has_its_own_counts():
    analog = sim.load_rig("nema17").changed({"encoders.angle": "analog"})
    assert analog.encoders.counts_per_turn == 1024
    assert analog.changed({"encoders.angle": "as5600"}).encoders.counts_per_turn == 4096


def test_updating_keeps_comments_and_every_earlier_version(tmp_path):
    def update_rig_file(file, changes):
        return save_rig_text(file, updated_rig_text(rig_text(file), changes))

    (file := tmp_path / "rig.toml").write_text(TEXT, encoding="utf-8")
    first = update_rig_file(file, {"cart.drag": 5.0, "board.driver": "pwm-dir"})
    second = update_rig_file(file, {"cart.drag": 6.0})
    assert [sim.load_rig(f).cart.drag for f in (first, second, file)] == [12.341, 5, 6]
    assert "back-EMF included" in file.read_text(encoding="utf-8")
    with pytest.raises(ValueError, match=r"cart\.drag"):
        update_rig_file(file, {"cart.drag": -1.0})
    assert sim.load_rig(file).cart.drag == 6


def test_a_file_from_windows_keeps_its_line_endings():
    text = updated_rig_text("[cart]\r\nmass = 1.0  # kg\r\n", {"cart.drag": 2.0})
    assert text == "[cart]\r\nmass = 1.0  # kg\r\ndrag = 2.0\r\n"
