/* ---- The policy: tiles over the whole circle, finest where the pole will come to rest ---- */

static inline float cartpole_root(float value, float knee)
{
    return cartpole_side(value) * (cartpole_sqrt(cartpole_abs(value) + knee) - cartpole_sqrt(knee));
}

/* From -1 at `low` to 1 at `high`: linear within `knee` of zero, and a square root beyond. */
static inline float cartpole_warp(float value, float low, float high, float knee)
{
    const float first = cartpole_root(low, knee), last = cartpole_root(high, knee);
    return (2 * cartpole_root(value, knee) - first - last) / (last - first);
}

/* The tiles cover a lean toward +x, and the other is its mirror image. */
static inline float cartpole_act(cartpole_state_t s)
{
    const cartpole_scales_t scales = {$scales};
    const float speed = $speed; /* m/s, the most that the tiles tell apart */
    const float least_lead = $least_lead, most_lead = $most_lead; /* in pole lengths */
    const int two_way = $two_way; /* a falling pole has tiles of its own */
    const float finer[2] = {$finer}; /* lead and lean are even up to a catch divided by these */

    const float side = cartpole_side(s.theta), lean = side * s.theta;
    const float knee = scales.catchable / scales.length; /* rad: the lean that can be caught */
    /* The lead is zero if the pole has just the speed to coast to upright. */
    const float by_lean = 2 * cartpole_sin(lean / 2);
    const float by_speed =
        side * (s.x_dot * cartpole_cos(lean) / scales.length + s.theta_dot) / scales.omega;
    const int falling = two_way && by_speed > 0 && by_lean + by_speed > 2 * knee;
    const float lead = falling ? by_lean - by_speed : by_lean + by_speed; /* as if run backward */
    const float point[4] = {
        side * s.x / scales.half_travel,
        cartpole_warp(lead, least_lead, most_lead, knee / finer[0]),
        cartpole_warp(lean, 0, CARTPOLE_PI, knee / finer[1]),
        side * s.x_dot / speed,
    };
    return side * cartpole_best_at(point, falling ? 1 : 0);
}
