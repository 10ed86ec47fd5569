"""A rig: everything that sets one cart-pole apart from another, in SI units."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator

from sim.axis import COUNTERPARTS, Axis
from sim.checked import Checked, check
from sim.sizes import MOST_TRAVEL, check_sizes

FORMAT = 1
MAX_DELAY = 10  # ticks
LEAST_BRAKING = 0.02
AS5600_COUNTS = 4096
MOST_DEAD_ARC = 1.6  # rad: a common potentiometer reads three quarters of a turn
FALLEN = math.radians(12)  # from upright, beyond which the pole is down

_ROD = 4 / 3  # a uniform rod's inertia, over that of a point mass at its centre
_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


def _unsaid_at(usual: object) -> Any:
    """A key at this value is not written, so a rig keeps the fingerprint that it had without it."""
    return Field(exclude_if=lambda value: value == usual)


_Optional = Annotated[float, _unsaid_at(0)]


class Cart(Checked):
    mass: float = Field(ge=1e-3, le=200, description="kg")
    drag: float = Field(default=0.0, ge=0, le=1e5, description="N·s/m")
    friction: float = Field(default=0.0, ge=0, le=1e5, description="N")
    stiction: _Optional = Field(default=0.0, ge=0, le=1e5, description="N")
    travel: float = Field(ge=0.02, le=100, description="m")


class _ArmAsCart(Cart):
    """It follows from the arm, so it is never written."""


class Arm(Checked):
    """A rotary pendulum has this in place of a cart."""

    length: float = Field(ge=0.01, le=2, description="m")
    mass: float | None = Field(default=None, ge=1e-3, le=200, description="kg")
    inertia: float | None = Field(default=None, ge=1e-7, le=100, description="kg·m²")
    drag: float = Field(default=0.0, ge=0, le=1e3, description="N·m·s")
    friction: float = Field(default=0.0, ge=0, le=1e3, description="N·m")
    stiction: _Optional = Field(default=0.0, ge=0, le=1e3, description="N·m")
    travel: float = Field(default=math.tau, ge=0.5, le=MOST_TRAVEL, description="rad")
    stops: bool = False

    @model_validator(mode="after")
    def _weighed_once(self) -> Self:
        if (self.mass is None) == (self.inertia is None):
            raise ValueError(
                "give one of arm.inertia (kg·m²) and, for a uniform rod, arm.mass (kg)"
            )
        return self

    def as_cart(self) -> Cart:
        values = dict(self) | {"inertia": self.inertia or (self.mass or 0.0) * self.length**2 / 3}
        return _ArmAsCart.model_construct(**_in_metres("cart", values, Axis(self.length)))


def _in_metres(table: str, values: dict[str, Any], axis: Axis) -> dict[str, Any]:
    """The model's keys of this table, from an arm's values."""
    keys = (key for key in COUNTERPARTS if key.startswith(f"{table}."))
    return {_name(key): values[_name(axis.key(key))] / axis.factor(key) for key in keys}


def _name(dotted_key: str) -> str:
    return dotted_key.partition(".")[2]


class Pole(Checked):
    mass: float = Field(ge=1e-4, le=100, description="kg")
    com: float = Field(ge=1e-3, le=10, description="m")
    inertia: float = Field(default=0.0, gt=0, le=1e5, description="kg·m²")
    damping: float = Field(default=0.0, ge=0, le=1e3, description="N·m·s")
    friction: _Optional = Field(default=0.0, ge=0, le=1e3, description="N·m")

    @model_validator(mode="after")
    def _possible(self) -> Self:
        point_mass = self.mass * self.com**2
        if not self.inertia:
            object.__setattr__(self, "inertia", _ROD * point_mass)
        elif self.inertia < 0.995 * point_mass:  # room for a point mass typed to three digits
            raise ValueError(
                f"inertia (kg·m²) cannot be less than mass · com² = {point_mass:.4g}, but is "
                f"{self.inertia:.4g}; it is taken about the pivot, not the centre of mass"
            )
        return self

    @property
    def length(self) -> float:
        """The effective length: that of the point-mass pendulum with the same period."""
        return self.inertia / (self.mass * self.com)


MotorKind = Annotated[Literal["dc", "stepper"], _ANY_CASE]


_NEEDED = {  # keys of the model's motor, with their units
    "dc": {"max_force": "N"},
    "stepper": {"max_acceleration": "m/s²", "max_speed": "m/s", "steps_per_metre": "microsteps/m"},
}
_FASTEST = {"max_acceleration": 200, "max_speed": 20, "no_load_speed": 100}  # m/s² and m/s


class Motor(Checked):
    kind: Annotated[MotorKind, _unsaid_at("dc")] = "dc"
    max_force: _Optional = Field(default=0.0, ge=1e-3, le=1e5, description="N")
    max_torque: _Optional = Field(default=0.0, ge=1e-5, le=1e4, description="N·m")

    # Of a DC motor.
    dead_zone: _Optional = Field(
        default=0.0, ge=0, le=0.9, description="fraction of a full command"
    )
    braking: Annotated[float, _unsaid_at(1)] = Field(
        default=1.0, ge=LEAST_BRAKING, le=1, description="fraction of the drag and friction"
    )

    # Of a stepper. Only a simulated one needs its `max_force` and `no_load_speed`.
    max_acceleration: _Optional = Field(default=0.0, ge=1e-3, description="m/s², or rad/s²")
    max_speed: _Optional = Field(default=0.0, ge=1e-3, description="m/s, or rad/s")
    steps_per_metre: _Optional = Field(default=0.0, ge=1000, le=1e7, description="microsteps/m")
    steps_per_turn: _Optional = Field(default=0.0, ge=100, le=1e7, description="microsteps/turn")
    no_load_speed: _Optional = Field(default=0.0, ge=1e-3, description="m/s, or rad/s")

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        stepper = *_FASTEST, "steps_per_metre", "steps_per_turn"
        foreign = ("dead_zone", "braking") if self.kind == "stepper" else stepper
        if wrong := [key for key in foreign if key in self.model_dump()]:
            raise ValueError(f'a motor of kind "{self.kind}" has no {wrong[0]}; check motor.kind')
        return self


def usual_counts(angle: object) -> int | None:
    """What `counts_per_turn` is for this kind of sensor, unless the file says otherwise."""
    return {"analog": 1024, "as5600": AS5600_COUNTS}.get(str(angle).strip().lower())


class Encoders(Checked):
    angle: Annotated[
        Literal["quadrature", "analog", "as5600", "custom"], _ANY_CASE, _unsaid_at("quadrature")
    ] = "quadrature"
    counts_per_metre: _Optional = Field(default=0.0, ge=10, le=1e8, description="counts/m")
    arm_counts_per_turn: _Optional = Field(default=0.0, ge=16, le=1e8, description="counts/turn")
    counts_per_turn: float = Field(ge=16, le=1e8, description="counts/turn")
    angle_noise: _Optional = Field(default=0.0, ge=0, le=0.1, description="rad")
    position_noise: _Optional = Field(default=0.0, ge=0, le=0.05, description="m, or rad")
    dead_arc: _Optional = Field(default=0.0, ge=0, le=MOST_DEAD_ARC, description="rad")
    # At φ from hanging, the sensor reads too much by bend_sin · sin φ + bend_cos · (1 − cos φ).
    bend_sin: _Optional = Field(default=0.0, ge=-0.2, le=0.2, description="rad")
    bend_cos: _Optional = Field(default=0.0, ge=-0.2, le=0.2, description="rad")

    @model_validator(mode="before")
    @classmethod
    def _usual_counts(cls, values: Any) -> Any:
        counts = usual_counts(values.get("angle")) if isinstance(values, dict) else None
        return {"counts_per_turn": counts} | values if counts else values

    @model_validator(mode="after")
    def _fit_the_sensor(self) -> Self:
        if self.angle == "as5600" and self.counts_per_turn != AS5600_COUNTS:
            raise ValueError(f"an AS5600 has counts_per_turn = {AS5600_COUNTS}")
        if self.dead_arc and self.angle != "analog":
            raise ValueError('only a sensor with angle = "analog" has a dead_arc')
        return self

    def bend_at(self, from_hanging: float) -> float:
        return self.bend_sin * math.sin(from_hanging) + self.bend_cos * (1 - math.cos(from_hanging))


class Timing(Checked):
    period: float = Field(default=0.02, ge=1e-5, le=0.5, description="s")
    delay: int = Field(default=1, ge=0, le=MAX_DELAY, description="ticks")
    integrator: Annotated[Literal["rk4", "euler", "semi-implicit"], _ANY_CASE] = "rk4"


def _as_printed(pin: object) -> object:
    """A pin's name in capitals. It goes into C code, so it may be nothing but a name."""
    name = str(pin).strip().upper().removeprefix("~")  # an Uno marks its PWM pins so
    if not re.fullmatch(r"NONE|V[PN]|[A-Z]{0,4}_?[0-9]{1,3}", name):
        raise ValueError(f'a pin is a number or name, such as 2 or "A0", not {pin!r}')
    return "none" if name == "NONE" else str(int(name)) if name.isdigit() else name


def _several(pins: object) -> object:
    return tuple(pins) if isinstance(pins, list | tuple) else (pins,)


_Chip = Literal[
    "uno", "nano", "mega", "uno-r4", "esp32", "esp32-s3", "esp32-c3", "pico", "stm32", "teensy",
    "arduino",
]  # fmt: skip
_Pin = Annotated[str, BeforeValidator(_as_printed)]


class Pins(Checked):
    """Where a pin is not named, the board's usual one is meant."""

    cart_a: _Pin | None = None
    cart_b: _Pin | None = None
    pole_a: _Pin | None = None
    pole_b: _Pin | None = None
    angle: _Pin | None = None
    sda: _Pin | None = None
    scl: _Pin | None = None
    pwm: _Pin | None = None
    dir: _Pin | None = None
    in1: _Pin | None = None
    in2: _Pin | None = None
    step: _Pin | None = None
    enable: _Pin | None = None
    left: _Pin | None = None
    right: _Pin | None = None
    stop: _Pin | None = None
    led: _Pin | None = None
    high: Annotated[
        tuple[_Pin, ...], BeforeValidator(_several), Field(max_length=8), _unsaid_at(())
    ] = ()


class Wiring(Checked):
    """The table `[board]`: the chip, and what is wired to it."""

    chip: Annotated[_Chip, _ANY_CASE, _unsaid_at("uno")] = Field(
        default="uno", description="arduino is any other board that the Arduino IDE builds for"
    )
    # The driver is never guessed.
    driver: Annotated[Literal["pwm-dir", "two-input", "enable", "step-dir", "custom"], _ANY_CASE]
    pwm_hz: int | None = Field(default=None, ge=2000, le=100_000, description="Hz")
    step_us: int | None = Field(default=None, ge=2, le=40, description="µs of each step pulse")
    max_duty: float = Field(default=1.0, gt=0, le=1, description="fraction of full PWM")
    max_rate: int | None = Field(default=None, ge=100, le=10**7, description="counts/s of the cart")
    switches: Annotated[Literal["both", "left", "right", "none"], _ANY_CASE] = "both"
    motor_direction: Literal[1, -1] | None = None  # the directions are None until calibrated
    cart_direction: Literal[1, -1] | None = None
    pole_direction: Literal[1, -1] | None = None
    normally_open: Annotated[bool, _unsaid_at(False)] = False  # of the limit switches
    pins: Annotated[Pins, _unsaid_at(Pins())] = Pins()


class Rig(Checked):
    """The fields are its file's, and so an arm's are in radians. The model reckons in metres,
    with `cart`, `cart_motor`, `counts_per_metre` and `position_noise`, which every rig has."""

    format: int = FORMAT
    name: str = Field(default="unnamed", min_length=1, max_length=200)
    gravity: float = Field(default=9.81, ge=0.1, le=100, description="m/s²")
    cart: Cart = Field(
        default=_ArmAsCart.model_construct(), exclude_if=lambda cart: isinstance(cart, _ArmAsCart)
    )
    arm: Annotated[Arm | None, _unsaid_at(None)] = None
    pole: Pole
    motor: Motor
    encoders: Encoders | None = None
    loop: Timing = Timing()
    board: Wiring | None = None

    @field_validator("format")
    @classmethod
    def _known(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"this cartpole reads format {FORMAT}, not {version}; upgrade it")
        return version

    @classmethod
    def foreign_keys(cls, values: object) -> set[str]:
        carts, arms = set(COUNTERPARTS), {each.key for each in COUNTERPARTS.values()}
        arms |= {f"arm.{name}" for name in Arm.model_fields}
        if isinstance(values, dict) and ("cart" in values) != ("arm" in values):
            return arms - carts if "cart" in values else carts - arms
        return set()

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, values: Any) -> Any:
        return with_implied_board(values)

    @model_validator(mode="after")
    def _carried_one_way(self) -> Self:
        if isinstance(self.cart, _ArmAsCart) != bool(self.arm):
            cause = "[cart] and [arm] are both given" if self.arm else "cart is missing"
            raise ValueError(f"{cause}; a rig has either [cart] or, if it is rotary, [arm]")
        if self.arm:
            object.__setattr__(self, "cart", self.arm.as_cart())
        tables = self.values()
        for of_cart, (of_arm, unit, *_) in COUNTERPARTS.items():
            wrong = of_cart if self.arm else of_arm
            if of_cart != of_arm and _name(wrong) in tables.get(wrong.partition(".")[0], ()):
                raise ValueError(
                    f"{wrong} is for a cart; an arm has {of_arm} ({unit})"
                    if self.arm
                    else f"{wrong} is for a rig with [arm]; a cart has {of_cart}"
                )
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        stepper, motor = self.motor.kind == "stepper", self.cart_motor
        for name, unit in _NEEDED[motor.kind].items():
            if not getattr(motor, name):
                raise ValueError(f"{self.axis.titled(f'motor.{name}', unit)} is missing")
        for name, most in _FASTEST.items():
            if getattr(motor, name) > most:
                limit = self.axis.length(most, "/s²" if name == "max_acceleration" else "/s")
                raise ValueError(
                    f"motor.{name} should be at most {limit}, not {getattr(self.motor, name):g}"
                )
        if self.encoders and not self.counts_per_metre:
            key = self.axis.titled("encoders.counts_per_metre", "counts/m")
            raise ValueError(f"{key} is missing")
        check_driver(board_of(self).driver, self.motor.kind)
        if stepper and self.max_duty != 1:
            raise ValueError("a stepper has no board.max_duty; its driver sets its current")
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _blame_the_unit(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        """If a physical rig is impossible, a size in the wrong unit is the likeliest cause."""
        try:
            return validate(values)
        except ValidationError:
            if isinstance(values, dict) and "board" in values:
                check_sizes(values)
            raise

    @property
    def max_duty(self) -> float:
        """The share of the supply's voltage that u = 1 stands for."""
        return self.board.max_duty if self.board else 1.0

    @property
    def counts_per_metre(self) -> float:
        """Of the cart's position, for which a stepper's steps are counted."""
        return self.cart_motor.steps_per_metre or self._of_encoders("counts_per_metre")

    @property
    def position_noise(self) -> float:
        """In m."""
        return self._of_encoders("position_noise")

    @property
    def axis(self) -> Axis:
        return Axis(self.arm.length if self.arm else 0.0)

    @property
    def has_stops(self) -> bool:
        """If not, the travel is only a limit that is kept, about where it stood when homed."""
        return not self.arm or self.arm.stops

    @property
    def cart_motor(self) -> Motor:
        """The motor in newtons and metres."""
        if not self.arm:
            return self.motor
        return self.motor.model_copy(update=_in_metres("motor", vars(self.motor), self.axis))

    def _of_encoders(self, name: str) -> float:
        key, axis = f"encoders.{name}", self.axis
        return float(getattr(self.encoders, _name(axis.key(key)), 0.0)) / axis.factor(key)

    def values(self) -> dict[str, Any]:
        """The rig as the plain tables of its file."""
        return self.model_dump(mode="json", exclude_none=True)

    def changed(self, changes: dict[str, Any]) -> "Rig":
        """A checked copy with dotted keys changed, as in `{"loop.delay": 2}`.

        A value that follows from others, as a uniform rod's inertia does, follows their changes.
        """
        values, pole, encoders = self.values(), self.pole, self.encoders
        if pole.inertia == _ROD * (pole.mass * pole.com**2):
            del values["pole"]["inertia"]
        counts = usual_counts(changes.get("encoders.angle"))
        if encoders and counts not in (None, usual_counts(encoders.angle)):
            del values["encoders"]["counts_per_turn"]  # those of the sensor that is taken off
        if self.arm and changes.keys() & {"arm.mass", "arm.inertia"}:
            values["arm"] |= {"mass": None, "inertia": None}  # either takes the other's place
        return check(Rig, with_keys(values, changes))

    def remodelled(self, changes: dict[str, Any]) -> "Rig":
        """`changed`, by the model's keys and in its units, which are those of a cart's file."""
        return self.changed(self.axis.in_file(changes))


def with_implied_board(tables: Any) -> Any:
    """A stepper has only one type of driver, and an arm has no limit switches unless it says so.

    A DC motor's driver is never guessed.
    """
    if not (isinstance(tables, dict) and isinstance(board := tables.get("board"), dict)):
        return tables
    motor = tables.get("motor")
    if isinstance(motor, dict) and str(motor.get("kind")).strip().lower() == "stepper":
        board = {"driver": "step-dir"} | board
    return tables | {"board": {"switches": "none"} | board if tables.get("arm") else board}


def check_driver(driver: str, kind: str) -> None:
    if driver != "custom" and (kind == "stepper") != (driver == "step-dir"):
        raise ValueError('motor.kind = "stepper" and board.driver = "step-dir" go together')


def board_of(rig: Rig) -> Wiring:
    """The rig's `[board]`, or for an emulator the simplest that suits its motor."""
    return rig.board or Wiring(
        driver="step-dir" if rig.motor.kind == "stepper" else "pwm-dir",
        switches="none" if rig.arm else "both",
    )


def with_keys(tables: dict[str, Any], dotted: dict[str, Any]) -> dict[str, Any]:
    """`tables`, after each value has been put in the place that its dotted key names."""
    for key, value in dotted.items():
        *path, name = key.split(".")
        table = tables
        for part in path:
            if not isinstance(table.get(part), dict):
                table[part] = {}
            table = table[part]
        table[name] = value
    return tables
