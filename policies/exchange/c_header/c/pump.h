/* ---- The policy: pump the pole's energy, and catch it with linear feedback ---- */

/* Energy is in units of m g com, from -2 hanging to 0 upright. */
static inline float cartpole_pump(cartpole_scales_t scales, cartpole_state_t s)
{
    const float push = $push; /* the largest command that pumps */
    const float gain = $gain; /* pushes for a unit of energy */
    const float doubt = $doubt; /* the share of the kinetic energy that is not trusted */
    const float spring = $spring, damper = $damper; /* for each m from the centre, and each m/s */
    const float friction = $friction, reaction = $reaction; /* cancel it, and the pole's pull */
    const float at_rest = $at_rest; /* the energy below which the pole is shaken at full strength */
    const float sharp = $reversal; /* how sharply the push reverses as the pull does */

    const float sine = cartpole_sin(s.theta), cosine = cartpole_cos(s.theta);
    const float turning = (s.x_dot * cosine / scales.length + s.theta_dot) / scales.omega;
    const float kinetic = turning * turning / 2, energy = kinetic + cosine - 1;
    const float excess = energy - cartpole_clamp(energy, -doubt * kinetic, doubt * kinetic);
    const float pull = sine * (cosine - turning * s.theta_dot / scales.omega);
    const float way = energy < at_rest ? cartpole_side(pull) : cartpole_clamp(sharp * pull, -1, 1);
    const float centring = spring * s.x + damper * s.x_dot;
    const float cancelling = friction * cartpole_sign(s.x_dot) + reaction * pull;
    return cancelling - centring - push * cartpole_clamp(gain * excess, -1, 1) * way;
}

static inline float cartpole_act(cartpole_state_t s)
{
    const cartpole_scales_t scales = {$scales};
    const cartpole_state_t gains = {$gains};
    const cartpole_brake_t brake = { /* with an edge well inside the guard's */
        $brake
    };
    const float catch_angle = $catch_angle, catch_lead = $catch_lead * scales.catchable;

    const int caught =
        cartpole_abs(s.theta) < catch_angle && cartpole_abs(cartpole_lead(scales, s)) < catch_lead;
    return cartpole_brake(brake, caught ? cartpole_dot(gains, s) : cartpole_pump(scales, s), s);
}
