/* The policy's four inputs: the state, through a fixed matrix. */
static inline void cartpole_inputs(cartpole_state_t s, float z[4])
{
    const cartpole_state_t axes[4] = {
        {$first},
        {$second},
        {$third},
        {$fourth},
    };
    for (int i = 0; i < 4; i++)
        z[i] = cartpole_dot(axes[i], s);
}
