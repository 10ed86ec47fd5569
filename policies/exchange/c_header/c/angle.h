/* ---- The angle's sensor ---- */

/* theta for cartpole_step, from the sensor's count less its count with the pole hanging. */
static inline float cartpole_theta(float counts)
{
    const float per_count = CARTPOLE_POLE_DIRECTION * 2 * CARTPOLE_PI / CARTPOLE_COUNTS_PER_TURN;
    const float turned = counts * per_count;
#if $bent
    const float bend = CARTPOLE_BEND_SIN * cartpole_sin(turned) +
                       CARTPOLE_BEND_COS * (1 - cartpole_cos(turned));
#else
    const float bend = 0;
#endif
    return cartpole_wrap(turned - bend + CARTPOLE_PI);
}
