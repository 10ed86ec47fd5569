/* ---- The policy: linear state feedback ---- */

static inline float cartpole_act(cartpole_state_t s)
{
    const cartpole_state_t gains = {$gains};
    return cartpole_dot(gains, s);
}
