import math
import re

import numpy as np
import openpyxl
import pytest

from sim.logs import read_logs, reading

ROWS = [(1000 * k, k / 8 - 1.5, 90.5 - k, 51 * (k % 3 - 1)) for k in range(30)]
CLEAN = "stamp,cart,pole,pwm\n" + "".join(f"{t},{x},{a},{u}\n" for t, x, a, u in ROWS)
OPTIONS = {"time": "stamp:ms", "position": "cart:cm", "angle": "pole:deg", "command": "pwm:255"}
EXPECTED = np.transpose(ROWS[:-1]) * [[1e-3], [1e-2], [math.pi / 180], [1 / 255]]


@pytest.fixture
def read(tmp_path):
    def read(text, options=OPTIONS, **changes):
        (tmp_path / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_logs([tmp_path / "log.csv"], options | changes)[0]

    return read


def columns(log):
    return np.array([log.time, log.x, log.theta, log.u])


SPELLINGS = {
    "clean": CLEAN,
    "mark and line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "titles": 'Run 3, "Tuesday\n# stamp, cart and so on\nrate,50\n\n' + CLEAN,
    "commented header": "# " + CLEAN,
    "comments and empty rows": CLEAN.replace("\n5000", "\n# pause\n\n,,,\n5000"),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.upper(),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("000;", ".000;"),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "a serial monitor's stamps": re.sub(r"(?m)^(?=.)", "14:07:11.920 -> ", CLEAN),
    "cut last line": CLEAN[:-2],
    "another encoding above": "Meßwerte\n".encode("latin-1") + CLEAN.encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_log(read, spelling):
    assert columns(read(SPELLINGS[spelling])) == pytest.approx(EXPECTED)


def test_a_workbook_gives_a_log_for_each_sheet_of_rows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "the belt was tightened"])
    for title in ("Monday", "Tuesday"):
        sheet = book.create_sheet(title)
        for row in (["Run 3, by hand"], [], ["Stamp", "Cart", "Pole", "PWM"], *ROWS):
            sheet.append([None, *row])
    book.save(tmp_path / "log.xlsx")
    logs = read_logs([tmp_path / "log.xlsx"], OPTIONS)
    assert [log.name.rpartition(" ")[2] for log in logs] == ["(Monday)", "(Tuesday)"]
    assert columns(logs[1]) == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Angle (deg)\n90.0\n45.0\nlost\n22.5\n0.0", {}),
        ("Swing 2\n\nangle [deg]\n90,0\n45,0\nlost\n22,5\n0,0", {}),
        ("90\n45\nlost\n22.5\n0", {"angle": "1:deg"}),
        ("t,theta\n0,90\n0,45\n0,\n0,22.5\n0,0", {"time": "none", "angle": "theta:deg"}),
    ],
)
def test_a_rate_stands_for_the_time_and_a_lost_row_keeps_its_place(tmp_path, text, options):
    (path := tmp_path / "log.csv").write_text(text)
    (log,) = read_logs([path], options, rate=50)
    assert log.time == pytest.approx([0, 0.02, 0.06])
    assert np.degrees(log.theta) == pytest.approx([90, 45, 22.5])
    with pytest.raises(ValueError, match="--rate HZ"):
        read_logs([path], options)


@pytest.mark.parametrize("given", [{"rate": 0}, {"rate": math.nan}, {"step": 60}, {"step": 0}])
def test_a_senseless_rate_or_step_is_refused(given):
    with pytest.raises(ValueError, match=f"--{next(iter(given))} is"):
        read_logs([], {}, **given)


def test_headings_may_name_their_own_units(read):
    log = read(
        CLEAN.replace("stamp,cart,pole", "Time_ms,x (cm),Angle [deg]"), {"command": "pwm:255"}
    )
    assert columns(log) == pytest.approx(EXPECTED)


NUMBERS = {"time": "1:ms", "position": "2:cm", "angle": "3:deg", "command": "4:255"}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("header", [True, False])
def test_columns_may_be_given_by_number(read, spelling, header):
    text = SPELLINGS[spelling]
    text = text.decode("latin-1") if isinstance(text, bytes) else text
    text = text if header else re.sub(r"(?i).*stamp.*pwm.*\n", "", text)
    assert columns(read(text, NUMBERS)) == pytest.approx(EXPECTED)


@pytest.mark.parametrize("options", [OPTIONS, NUMBERS])
@pytest.mark.parametrize(
    "form",
    [
        "stamp:{},cart:{},pole:{},pwm:{}",
        "Stamp = {} ms  Cart = {}\tPole (deg): {} | PWM: {}",
        "14:07:11.920 -> stamp:{} cart:{} pole:{} pwm:{}",
    ],
)
def test_a_sketch_may_print_a_label_before_each_number(read, form, options):
    text = "Ready\n" + "".join(form.format(*row) + "\n" for row in ROWS)
    assert columns(read(text, options)) == pytest.approx(EXPECTED)


def test_a_unit_after_a_number_counts_and_a_repeated_label_is_not_guessed_at(read):
    log = read("t: 20ms, x: 1,5 cm, angle: 180°\n" * 3, {})
    assert (log.time[0], log.x[0], log.theta[0]) == pytest.approx((0.02, 0.015, math.pi))
    with pytest.raises(ValueError, match="columns 2 and 3 could both"):
        read("t:1 cart pos:2 pole pos:3\n" * 3, {})


def test_a_serial_monitors_chatter_is_no_header(read):
    text = "angle zeroed\nReady, steady\n5,3\n" + CLEAN.partition("\n")[2].replace(
        "\n9000", "\na,b,c,d\n9000"
    )
    assert columns(read(text, NUMBERS)) == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("header", "options", "sizes"),
    [
        ("Time (μs),Position (metres),Angle (radian)", {}, (1e-6, 1, 1)),
        ("timestamp_ns,x [inches],theta in degrees", {}, (1e-9, 0.0254, math.pi / 180)),
        ("millis,x,Position", {"time": "1", "angle": "Position:rev"}, (1e-3, 1, math.tau)),
        ("time,x,angle\n[ms],[cm],[rad]", {}, (1e-3, 1e-2, 1)),
        ("n,x,angle", {"time": "n:200", "position": "x:2e4"}, (0.005, 5e-5, 1)),
    ],
)
def test_the_usual_units_are_known(read, header, options, sizes):
    log = read(header + "\n1,1,1" * 3, options)
    assert (log.time[0], log.x[0], log.theta[0]) == pytest.approx(sizes)


@pytest.mark.parametrize(
    "times",
    [
        ("07:59.50", "08:00.75"),
        ("13:59:59.5", "14:00:00.75"),
        ("2024-02-29 23:59:59.500", "2024-03-01T00:00:00.750Z"),
    ],
)
def test_a_time_may_be_a_clocks(read, times):
    log = read("time,angle\n" + "".join(f"{time},1\n" for time in (*times, times[1])), {})
    assert np.diff(log.time) == pytest.approx([1.25])


def test_a_named_column_is_no_other_quantitys_and_a_default_can_be_declined(read):
    log = read("t,position,u" + "\n1,2,300" * 3, {"angle": "position", "command": "none"})
    assert (log.x, log.theta[0], log.u) == (None, 2, None)


def test_an_angle_may_be_in_counts(read):
    assert read(CLEAN, angle="pole:720").theta == pytest.approx(EXPECTED[2] / 2)


def test_what_was_mended_is_said(read):
    log = read(CLEAN.replace("2000,-1.25", "2000,oops").replace(",51\n", ",300\n", 2))
    assert len(log.time) == 28
    assert log.u.max() == 1
    assert "line 4: cart is 'oops'" in log.notes[0]
    assert "1 commands beyond full scale" in log.notes[1]


@pytest.mark.parametrize(
    ("text", "changes", "why"),
    [
        ("", {}, "no rows of numbers"),
        ("a:1,b:2," * 200, {}, "no rows of numbers"),
        (CLEAN.partition("\n")[2], {}, "no header"),
        (CLEAN.encode("utf-16"), {}, "UTF-8"),
        ("stamp,cart,pole,pwm\n", {}, "no rows"),
        (CLEAN, {"angle": "poll"}, "no column 'poll' for --angle; did you mean pole"),
        (CLEAN, {"angle": "5"}, "columns 1 to 4, so no 5"),
        (CLEAN, {"time": None}, "no time column"),
        (CLEAN, {"time": "stamp:days"}, "s, ms, us, ns"),
        (CLEAN, {"angle": "pole:0"}, "counts in a turn"),
        (CLEAN, {"angle": "cart"}, "two quantities"),
        (CLEAN, {"command": "pwm"}, "full scale"),
        (CLEAN, {"command": "pwm:12"}, "full scale"),
        (CLEAN.replace("cart", "cart (ticks)"), {"position": "cart"}, "unknown unit"),
        (CLEAN.replace("pole", "Cart"), {"angle": None}, "columns 2 and 3"),
        (CLEAN.replace(".", ","), {}, "line 2: it has 6 cells under 4 headings"),
        ("stamp;cart;pole;pwm\n" + "1,234;1;1;1\n" * 9, {}, "line 2: '1,234' may hold"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, changes, why):
    with pytest.raises(ValueError, match=why):
        read(text, **changes)


def test_a_huge_file_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="too large"):
        read(CLEAN)


def test_an_unreadable_file_can_be_left_out(tmp_path):
    paths, reasons = [tmp_path / "empty.csv", tmp_path / "whole.csv"], []
    paths[0].write_text("")
    paths[1].write_text(CLEAN)
    assert [log.name for log in read_logs(paths, OPTIONS, None, reasons.append)] == [str(paths[1])]
    assert "empty.csv has no rows" in str(reasons[0])


def test_a_column_may_be_missing_from_one_file_of_several(tmp_path):
    paths = [tmp_path / "whole.csv", tmp_path / "cart.csv"]
    paths[0].write_text(CLEAN)
    paths[1].write_text(CLEAN.replace("pole", "volts"))
    whole, cart = read_logs(paths, OPTIONS)
    assert whole.theta is not None
    assert cart.theta is None
