/* ---- The policy: tiles over the states from which the pole can be caught ---- */

static inline float cartpole_act(cartpole_state_t s)
{
    const cartpole_scales_t scales = {$scales};
    const float lead = cartpole_lead(scales, s);
    const float point[4] = { /* each from -1 to 1 over those states */
        (s.x + lead) / scales.half_travel,
        lead / scales.catchable,
        scales.length * s.theta / (1.5f * scales.catchable),
        s.x_dot / (3 * scales.catchable * scales.omega),
    };
    return cartpole_best_at(point, 0);
}
