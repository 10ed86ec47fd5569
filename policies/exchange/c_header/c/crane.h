/* ---- The policy: linear feedback about hanging, which eases off while the pole swings widely ---- */

static inline float cartpole_act(cartpole_state_t s)
{
    const cartpole_state_t k = {$gains};
    const float omega = $omega; /* rad/s, of a small swing */
    const float widest = $widest; /* rad: a wider swing is answered no more than this one */

    const float sine = cartpole_sin(s.theta), cosine = cartpole_cos(s.theta);
    const float turning = s.theta_dot / omega;
    const float swing = cartpole_sqrt(cartpole_max(2 * (1 + cosine), 0) + turning * turning);
    const float calming = -(k.theta * sine + k.theta_dot * s.theta_dot * cosine);
    return k.x * s.x + k.x_dot * s.x_dot + widest / cartpole_max(swing, widest) * calming;
}
