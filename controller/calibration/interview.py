"""What only the builder can say: weights, lengths, and the parts that were fitted."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from controller.calibration.draft import Draft, word
from controller.plants.serial.builds import build_for
from firmware_bridge.build import usual_pins
from sim.rig import usual_counts

_NAMES = {
    "enable": ("l298", "tb6612"),
    "two-input": ("bts7960", "ibt"),
    "pwm-dir": ("md10", "cytron"),
    "step-dir": ("stepper", "a4988", "drv8825", "tmc", "tb6600"),
    "arduino": ("esp32", "pico", "stm32", "teensy"),
    "quadrature": ("encoder",),
    "analog": ("pot", "analogue"),
}


class Person(Protocol):
    def ask(self, question: str, default: str | None) -> str: ...

    def wait(self, request: str) -> None: ...

    def tell(self, text: str) -> None: ...


def _number(typed: str) -> float:
    try:
        number = float(typed)
    except ValueError:
        raise ValueError("type a number alone, with a decimal point and no unit") from None
    return int(number) if number > 1 and number.is_integer() else number


def _part(typed: str) -> str:
    """A driver's, a board's or a sensor's type, also from any name that its question gives it."""
    name = re.sub(r"^(an? +)?(arduino +)?", "", word(typed))
    return next((kind for kind, names in _NAMES.items() if name.startswith(names)), name)


def _yes(typed: str) -> bool:
    if word(typed) not in ("y", "yes", "n", "no"):
        raise ValueError("type yes or no")
    return word(typed).startswith("y")


def _pin(typed: str) -> int | str:
    name = typed.strip().upper()
    return int(name) if name.isdecimal() else "none" if name == "NONE" else name


def _pins(typed: str) -> list[int | str]:
    return [pin for pin in map(_pin, typed.replace(",", " ").split()) if pin != "none"]


def _dead_arc(typed: str) -> float:
    if not 270 <= (degrees := _number(typed)) <= 360:
        raise ValueError("type an angle from 270 to 360 degrees")
    return round(math.radians(360 - degrees), 4)


class Question(NamedTuple):
    key: str
    words: str
    default: object = None  # as it would stand in the file
    read: Callable[[str], object] = _number
    show: Callable[[Any], str] = str


_WIRES = {
    "pwm": "the driver's PWM (ENA on an L298N)",
    "step": "the driver's step",
    "dir": "the driver's direction",
    "in1": "the driver's IN1 (RPWM on a BTS7960)",
    "in2": "the driver's IN2 (LPWM on a BTS7960)",
    "enable": "the driver's enable, or none",
    "cart_a": "the cart encoder's A",
    "cart_b": "the cart encoder's B",
    "pole_a": "the pole encoder's A",
    "pole_b": "the pole encoder's B",
    "angle": "the potentiometer's wiper",
    "sda": "the AS5600's SDA, or none for the board's usual pin",
    "scl": "the AS5600's SCL, or none for the board's usual pin",
    "left": "the left limit switch",
    "right": "the right limit switch",
    "stop": "the emergency stop, or none",
}
_DRIVER = Question(
    "board.driver",
    "Motor driver: enable (L298N, TB6612), two-input (BTS7960), pwm-dir (MD10C), or step-dir for a "
    "stepper",
    read=_part,
)
_SIZES = (
    Question("cart.mass", "Mass of the cart without the pole, in kg"),
    Question("cart.travel", "How far the cart moves from end stop to end stop, in m"),
    Question("pole.mass", "Mass of the pole, in kg"),
    Question("pole.com", "From the pivot to where the pole balances on a finger, in m"),
)
_TURN = Question("encoders.counts_per_turn", "Counts a turn of the pole's encoder (4 × its lines)")


def unanswered(known: Mapping[str, Any]) -> list[str]:
    """The keys without which a file cannot be calibrated."""
    counted = [] if usual_counts(known.get("encoders.angle")) else [_TURN]
    return [question.key for question in (_DRIVER, *_SIZES, *counted) if question.key not in known]


def interview(person: Person, draft: Draft) -> None:
    def ask(question: Question) -> Any:
        default = draft.values.get(question.key, question.default)
        while True:
            typed = person.ask(question.words, None if default is None else question.show(default))
            try:
                draft.set(question.key, question.read(typed))
            except ValueError as error:
                person.tell(str(error))
            else:
                return draft.values[question.key]

    _ask_parts(ask)
    while True:
        _ask_pins(ask, draft.values)
        try:
            build_for(draft.guess())
            break
        except ValueError as error:
            person.tell(str(error))
    for question in _SIZES:
        ask(question)


def _ask_parts(ask: Callable[[Question], Any]) -> None:
    boards = "Board: uno, nano, mega, or arduino for an ESP32, Pico, STM32 or Teensy"
    ask(Question("board.chip", boards, "uno", _part))
    if ask(_DRIVER) != "step-dir":
        words = "Largest share of the supply's voltage that the motor may get"
        ask(Question("board.max_duty", words, 1.0))
    words = "The pole's sensor: quadrature (an encoder), analog (a potentiometer) or as5600"
    sensor = ask(Question("encoders.angle", words, "quadrature", _part))
    if sensor == "quadrature":
        ask(_TURN)
    elif sensor == "analog":
        words, usual = "Degrees that it reads (its electrical angle)", math.radians(15)
        ask(Question("encoders.dead_arc", words, usual, _dead_arc, _electrical_angle))
    words = "Limit switches: both, left, right or none"
    if ask(Question("board.switches", words, "both", word)) != "none":
        words = "Are they normally open (no is safer)"
        ask(Question("board.normally_open", words, False, _yes, lambda yes: "yes" if yes else "no"))


def _ask_pins(ask: Callable[[Question], Any], answers: Mapping[str, Any]) -> None:
    chip, driver, angle = (answers[key] for key in ("board.chip", "board.driver", "encoders.angle"))
    pins = usual_pins(chip, driver, angle, answers["board.switches"])
    if driver == "step-dir":
        pins["enable"] = "none"
    if angle == "as5600":  # an AVR has only one pair of pins for it
        pins = {w: p for w, p in pins.items() if w not in ("sda", "scl")}
        pins |= {"sda": "none", "scl": "none"} if chip == "arduino" else {}
    for wire in (wire for wire in _WIRES if wire in pins):
        ask(Question(f"board.pins.{wire}", f"Pin of {_WIRES[wire]}", pins[wire], _pin))
    words = "Pins that must be held high, such as STBY, R_EN, L_EN or nSLEEP, or none"
    ask(
        Question(
            "board.pins.high", words, [], _pins, lambda pins: " ".join(map(str, pins)) or "none"
        )
    )


def _electrical_angle(dead_arc: float) -> str:
    return f"{360 - math.degrees(dead_arc):.1f}"
