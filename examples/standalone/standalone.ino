// Balances a cart-pole with an Uno alone. docs/guides/standalone.md says what it needs and lacks.
//
//     cartpole export balance.policy -o examples/standalone/policy.h
//
// The motor stays off until you have slid the cart to the left switch, to the right one and back to
// the middle, let the pole hang still, and lifted it when the LED blinks. Once the sketch has
// stopped, only a reset begins that again. It says what it wants at 115200 baud.
#include <avr/wdt.h>

#include "policy.h"

#ifndef __AVR_ATmega328P__
#error "this sketch uses the registers of an Uno or a Nano"
#endif
#ifdef CARTPOLE_DRIVER
static_assert(!__builtin_strcmp(CARTPOLE_DRIVER, "pwm-dir"), "it would not brake another driver");
#endif
static_assert(!CARTPOLE_STEPPER, "it sends no steps");
static_assert(!__builtin_strcmp(CARTPOLE_ANGLE_SENSOR, "quadrature"), "it reads only encoders");
static_assert(!CARTPOLE_SWING_UP, "a swing-up would begin with your hand on the cart");
static_assert(CARTPOLE_DELAY == 1, "it applies each command one period after its reading");

// The cart's encoder is on pins 2 and 3, and the pole's on 4 and 5.
const uint8_t PWM_PIN = 9, DIR_PIN = 10;
const uint8_t LEFT = A0, RIGHT = A1, STOP = A2;  // normally closed, to GND: a broken wire stops it
const uint16_t PWM_STEPS = 800;                  // for 20 kHz
const uint32_t PERIOD = CARTPOLE_PERIOD * 1e6 + 0.5;  // microseconds

cartpole_t controller;
volatile int32_t cart_count, pole_count;
float centre, hanging;  // what the encoders read there, in m and counts
uint32_t tick;          // when this period began

ISR(PCINT2_vect) {
  static const int8_t STEP[4][4] = {{0, 1, -1, 0}, {-1, 0, 0, 1}, {1, 0, 0, -1}, {0, -1, 1, 0}};
  static uint8_t before;
  const uint8_t now = PIND;
  cart_count += STEP[before >> 2 & 3][now >> 2 & 3];
  pole_count += STEP[before >> 4 & 3][now >> 4 & 3];
  before = now;
}

int32_t read(volatile int32_t &count) {
  noInterrupts();
  const int32_t whole = count;
  interrupts();
  return whole;
}

float position() {
  return read(cart_count) * (CARTPOLE_CART_DIRECTION / CARTPOLE_COUNTS_PER_METRE) - centre;
}

bool pressed(uint8_t pin) { return digitalRead(pin) == HIGH; }

void drive(float u) {
  const uint16_t steps = fabs(u) * CARTPOLE_MAX_DUTY * PWM_STEPS + 0.5;
  if (steps == 0) {
    digitalWrite(PWM_PIN, LOW);  // which brakes, and takes the pin from the timer
    digitalWrite(DIR_PIN, LOW);  // lest the driver be of the kind that takes this for full power
    return;
  }
  digitalWrite(DIR_PIN, u * CARTPOLE_MOTOR_DIRECTION < 0);
  OCR1A = steps - 1;
  TCCR1A |= _BV(COM1A1);
}

void halt(const char *why) {
  drive(0);
  digitalWrite(LED_BUILTIN, HIGH);
  Serial.print(F("stopped: "));
  Serial.println(why);
  for (;;) wdt_reset();
}

// Every wait goes through here. If anything else takes 30 ms, the watchdog resets the board.
void watch() {
  wdt_reset();
  if (pressed(STOP)) halt("the stop button");
}

void find_centre() {
  Serial.println(F("slide the cart to the left switch"));
  while (!pressed(LEFT)) watch();
  const float left = position();
  Serial.println(F("and to the right switch"));
  while (!pressed(RIGHT)) watch();
  const float length = position() - left;
  if (fabs(length / CARTPOLE_TRAVEL - 1) > 0.05) halt("the track does not measure cart.travel");
  centre = left + length / 2;
  Serial.println(F("and to the middle"));
  while (fabs(position()) > CARTPOLE_TRAVEL / 8) watch();
}

// Straight down is the middle of a swing that has stayed within 2 degrees for 3 s.
void find_hanging() {
  Serial.println(F("let the pole hang still"));
  float low = read(pole_count), high = low;
  for (uint32_t since = millis(); millis() - since < 3000; watch()) {
    const float now = read(pole_count);
    low = min(low, now);
    high = max(high, now);
    if (high - low > CARTPOLE_COUNTS_PER_TURN / 180) {
      low = high = now;
      since = millis();
    }
  }
  hanging = (low + high) / 2;
  // A pole that is held up is still too. It would get the motor when it next came to hang.
  const float turned = hanging * (TWO_PI / CARTPOLE_COUNTS_PER_TURN);
  if (cos(turned) < 0.5) halt("the pole must hang, both at the reset and now");
}

// The estimator also infers the cart's speed from the motor and the pole. Without a count to show
// for it, the guard is blind. One count is no proof: an encoder with one dead channel gives that.
void check_cart_encoder() {
  static int32_t last_count;
  static float unseen;  // m that the cart should have gone since then
  const int32_t count = read(cart_count);
  if (controller.waiting_for || labs(count - last_count) > 1) {
    last_count = count;
    unseen = 0;
  }
  unseen += controller.state.x_dot * CARTPOLE_PERIOD;
  if (fabs(unseen) > CARTPOLE_TRAVEL / 20) halt("the cart is stuck, or its encoder is dead");
}

void setup() {
  drive(0);
  pinMode(PWM_PIN, OUTPUT);
  pinMode(DIR_PIN, OUTPUT);
  pinMode(LED_BUILTIN, OUTPUT);
  wdt_enable(WDTO_30MS);
  TCCR1A = _BV(WGM11);  // fast PWM, up to ICR1, at the full clock
  TCCR1B = _BV(WGM13) | _BV(WGM12) | _BV(CS10);
  ICR1 = PWM_STEPS - 1;
  const uint8_t inputs[] = {2, 3, 4, 5, LEFT, RIGHT, STOP};
  for (uint8_t pin : inputs) pinMode(pin, INPUT_PULLUP);
  PCMSK2 = 0b00111100;  // an edge on pins 2 to 5 interrupts
  PCICR = _BV(PCIE2);
  Serial.begin(115200);
  delay(5);  // for the pull-ups

  find_centre();
  find_hanging();
  Serial.println(F("lift the pole"));
  cartpole_reset(&controller);
  tick = micros();
}

void loop() {
  static float u;
  if (micros() - tick >= PERIOD) halt("a step took longer than a period");
  do {
    watch();
    if (pressed(LEFT) || pressed(RIGHT)) halt("a limit switch");
  } while (micros() - tick < PERIOD);
  tick += PERIOD;

  // The LED blinks while it waits for the pole. After that it is lit while the board computes.
  if (!controller.waiting_for) digitalWrite(LED_BUILTIN, HIGH);
  drive(u);
  u = cartpole_step(&controller, position(), cartpole_theta(read(pole_count) - hanging));
  if (controller.stopped) halt(controller.stopped);
  check_cart_encoder();
  digitalWrite(LED_BUILTIN, controller.waiting_for && millis() / 80 % 2);
}
