/* ---- The policy: a network with one hidden layer of ReLU units ---- */

/* Each unit has four weights on z, one on u, a bias and a weight to the output. Its bias is last. */
static inline float cartpole_output(const float z[4], float u)
{
    const uint32_t width = 7, end = width * $hidden;
    float total = cartpole_weight(end);

    for (uint32_t unit = 0; unit < end; unit += width) {
        const float drive =
            cartpole_weigh(unit, z, 4) + cartpole_weight(unit + 4) * u + cartpole_weight(unit + 5);
        total += cartpole_weight(unit + 6) * cartpole_max(drive, 0);
    }
    return total;
}

static inline float cartpole_act(cartpole_state_t s)
{
    float z[4];
    cartpole_inputs(s, z);
#if $gives_odds /* The output is the log-odds of the last action against the first. */
    const float first = cartpole_actions[0], last = cartpole_actions[CARTPOLE_ACTIONS - 1];
    return first + (last - first) / (1 + cartpole_exp(-cartpole_output(z, 0)));
#else /* The output is an action's value. */
    float values[CARTPOLE_ACTIONS];
    for (int action = 0; action < CARTPOLE_ACTIONS; action++)
        values[action] = cartpole_output(z, cartpole_actions[action]);
    return cartpole_greedy(values);
#endif
}
