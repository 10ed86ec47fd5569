/* ---- The policy: action values that are a weighted sum of fixed functions ---- */

/* Gaussians about -1, 0 and 1, over their sum. */
static inline void cartpole_shares(float z, float shares[3])
{
    const float e = 2.71828183f, rising = cartpole_exp(2 * cartpole_clamp(z, -10, 10));
    const float left = 1 / (e * rising), right = rising / e;

    shares[1] = 1 / (left + 1 + right);
    shares[0] = left * shares[1];
    shares[2] = right * shares[1];
}

/* What is the same for every action is left out, since it changes no choice. */
static inline float cartpole_act(cartpole_state_t s)
{
    enum { blocks, joined, polynomial, radial } const terms = $terms;
    float z[8], shares[4][3], values[CARTPOLE_ACTIONS];

    cartpole_inputs(s, z);
    for (int i = 0; i < 4; i++) {
        z[4 + i] = z[i] * z[i];
        if (terms == radial)
            cartpole_shares(z[i], shares[i]);
    }
    for (uint32_t action = 0; action < CARTPOLE_ACTIONS; action++) {
        if (terms == blocks) {
            values[action] = cartpole_weigh(4 * action, z, 4);
        } else if (terms == joined) {
            values[action] = cartpole_weight(4) * cartpole_actions[action];
        } else if (terms == polynomial) {
            values[action] = cartpole_weigh(8 * action, z, 8);
        } else {
            values[action] = 0;
            for (uint32_t row = 0; row < 27; row++) /* of a grid of 3 x 3 x 3 x 3 centres */
                values[action] += shares[0][row / 9] * shares[1][row / 3 % 3] * shares[2][row % 3] *
                                  cartpole_weigh(81 * action + 3 * row, shares[3], 3);
        }
    }
    return cartpole_greedy(values);
}
