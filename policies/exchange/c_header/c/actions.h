/* ---- The policy's actions ---- */

#define CARTPOLE_ACTIONS $count

static const float cartpole_actions[CARTPOLE_ACTIONS] = {
    $actions
};

/* The first of the actions whose value is highest. */
static inline float cartpole_greedy(const $value_type values[CARTPOLE_ACTIONS])
{
    int best = 0;
    for (int action = 1; action < CARTPOLE_ACTIONS; action++)
        if (values[action] > values[best])
            best = action;
    return cartpole_actions[best];
}
