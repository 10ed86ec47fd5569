"""The two codecs, held to the examples in docs/reference/firmware.md and to each other."""

import ast
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge import wire
from harness.hosted import hosted_core, python_payloads

MANUAL = (Path(__file__).parents[2] / "docs/reference/firmware.md").read_text(encoding="utf-8")
VECTORS = [
    (getattr(wire, name)(*ast.literal_eval(f"[{fields}]")), bytes.fromhex(frame))
    for name, fields, frame in re.findall(
        r"^\| `(\w+)\((.*)\)` \| `([0-9a-f ]+)` \|$", MANUAL, re.M
    )
]
REPORT, REPORT_FRAME = VECTORS[-1]

payloads = st.binary(min_size=1, max_size=48)
well_sized = st.sampled_from(list(wire.LAYOUTS.values())).flatmap(
    lambda form: st.binary(min_size=form[1].size, max_size=form[1].size).map(
        lambda fields: bytes([form[0]]) + fields
    )
)
streams = st.lists(
    st.binary(max_size=80) | st.binary(max_size=56).map(wire.frame) | well_sized.map(wire.frame)
).map(b"".join)
quick = settings(max_examples=150, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def c():
    with hosted_core() as core:
        yield core


def test_the_manual_has_an_example_of_every_message():
    assert {type(message) for message, _ in VECTORS} == set(wire.LAYOUTS)


@pytest.mark.parametrize(("message", "frame"), VECTORS)
def test_both_codecs_match_the_manual(c, message, frame):
    assert wire.encode(message) == frame
    assert wire.Decoder().feed(frame) == [message]
    (payload,) = python_payloads(frame)
    assert c.decode(frame) == [payload]
    assert c.encode(payload) == frame


def test_the_crc_has_the_catalogued_check_value(c):
    assert c.encode(b"123456789") == wire.frame(b"123456789") == b"\0\x0c123456789\x29\xb1\0"


def test_any_flipped_bit_loses_that_frame_and_no_other(c):
    for bit in range(8 * len(REPORT_FRAME)):
        damaged = bytearray(REPORT_FRAME)
        damaged[bit // 8] ^= 1 << bit % 8
        stream = bytes(damaged) + REPORT_FRAME
        assert wire.Decoder().feed(stream) == [REPORT]
        assert c.decode(stream) == python_payloads(stream)


def test_a_zero_after_the_crc_fools_the_crc_but_not_the_length_check(c):
    def largest_duty(closing):
        configure = wire.encode(wire.Configure(wire.VERSION, 1, 10, 1, 0, 1, 800, 300, 500.0, 1))
        command = wire.encode(wire.Command(2**16 - 250, wire.BoardMode.HOMING, 100))
        return c.largest_duty(configure + command[:-1] + closing + bytes(20))

    assert (largest_duty(b""), largest_duty(b"\x01")) == (100, 0)
    longer = REPORT_FRAME[:-1] + b"\x01\0"  # one flipped bit in the closing delimiter
    assert python_payloads(longer) != [None]
    assert wire.Decoder().feed(longer) == []


@quick
@given(payloads)
def test_the_c_encoder_agrees_with_the_cobs_library(c, payload):
    assert c.encode(payload) == wire.frame(payload)


@quick
@given(streams)
def test_the_decoders_agree_on_arbitrary_bytes(c, data):
    assert c.decode(data) == python_payloads(data)


@quick
@given(streams)
def test_the_core_survives_arbitrary_messages(c, data):
    assert c.largest_duty(data + bytes(100)) <= wire.FULL_DUTY


@quick
@given(streams)
def test_bytes_one_by_one_decode_like_bytes_at_once_and_the_next_frame_is_whole(data):
    whole, single = wire.Decoder(), wire.Decoder()
    data += REPORT_FRAME
    messages = whole.feed(data)
    one_by_one = [message for byte in data for message in single.feed(bytes([byte]))]
    assert repr(one_by_one) == repr(messages)  # a float field may be NaN
    assert single.bad_frames == whole.bad_frames
    assert messages[-1] == REPORT


def test_a_stream_with_no_delimiter_is_one_bad_frame(c):
    endless = b"\x01" * 70_000
    decoder = wire.Decoder()
    assert decoder.feed(endless) == []
    assert len(decoder._unfinished) <= wire.STUFFED_MAX + 1
    assert (decoder.feed(REPORT_FRAME), decoder.bad_frames) == ([REPORT], 1)
    assert c.decode(endless + b"\0") == [None]
