"""What only the builder can say: weights, lengths, and the parts that were fitted."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from firmware_bridge.board import Board

TURN_TOLERANCE = 0.03  # a turn by hand ends within about 10°


class Person(Protocol):
    def ask(self, question: str, default: str | None) -> str: ...

    def wait(self, request: str) -> None: ...

    def tell(self, text: str) -> None: ...


class Question(NamedTuple):
    key: str
    words: str
    default: object = None


QUESTIONS = (
    Question("board.driver", "Motor driver: pwm-dir (one PWM pin, one direction pin) or two-input"),
    Question("board.max_duty", "Largest share of the supply's voltage that the motor may get", 1.0),
    Question("board.switches", "Limit switches: both, left, right or none", "both"),
    Question("cart.mass", "Mass of the cart without the pole, in kg"),
    Question("cart.travel", "How far the cart moves from end stop to end stop, in m"),
    Question("pole.mass", "Mass of the pole, in kg"),
    Question("pole.com", "From the pivot to where the pole balances on a finger, in m"),
    Question("encoders.counts_per_turn", "Counts a turn of the pole's encoder (4 × its lines)"),
)


def interview(
    person: Person, known: Mapping[str, Any], check: Callable[[dict[str, Any]], object]
) -> dict[str, Any]:
    """The answers, by dotted key. `check` raises ValueError for those that no rig could have."""
    answers: dict[str, Any] = {}
    for question in QUESTIONS:
        default = known.get(question.key, question.default)
        while question.key not in answers:
            typed = person.ask(question.words, None if default is None else str(default))
            try:
                answer = {question.key: _understood(typed, question)}
                check(answer)
                answers |= answer
            except ValueError as error:
                person.tell(str(error))
    return answers


def check_turn(person: Person, board: Board, stated: float) -> float:
    """The counts in one turn of the pole, as confirmed by hand."""
    while True:
        person.wait("Hold the pole hanging straight down")
        start = board.read().pole
        person.wait("Turn it by hand through one whole turn, to straight down again")
        counted = abs(board.read().pole - start)
        # Data sheets give lines, pulses or edges, which differ by factors of two.
        for likely in (stated, 4 * stated, 2 * stated, stated / 2, stated / 4):
            if abs(counted / likely - 1) < TURN_TOLERANCE:
                person.tell(f"That was {counted} counts, so a turn is {likely:g}.")
                return likely
        person.tell(f"That was {counted} counts, not {stated:g}. Check the encoder, or the number.")
        question = QUESTIONS[-1]
        try:
            stated = max(float(person.ask(question.words, f"{stated:g}")), 1.0)
        except ValueError:
            person.tell(f"That is no number; keeping {stated:g}.")


def _understood(typed: str, question: Question) -> float | str:
    try:
        number = float(typed)
    except ValueError:
        if question.key in ("board.driver", "board.switches"):
            return typed.strip().lower()
        raise ValueError("type a number alone, with a decimal point and no unit") from None
    return int(number) if number > 1 and number.is_integer() else number
