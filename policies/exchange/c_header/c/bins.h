/* ---- The policy: each state variable falls in a bin, and each box of bins is a tile ---- */

static inline float cartpole_act(cartpole_state_t s)
{
    /* The edges between the bins of each variable in turn, and one more lest there be none. */
    static const float edges[] = {
        $edges
    };
    const int counts[4] = {$counts};
    const float variables[4] = {s.x, s.x_dot, s.theta, s.theta_dot}, *edge = edges;
    int32_t values[CARTPOLE_ACTIONS] = {0};
    uint32_t box = 0;

    for (int axis = 0; axis < 4; axis++) {
        box *= (uint32_t)counts[axis] + 1;
        for (int n = 0; n < counts[axis]; n++)
            box += variables[axis] >= *edge++;
    }
    cartpole_look_up(box, values);
    return cartpole_greedy(values);
}
