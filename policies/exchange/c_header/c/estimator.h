/* ---- The estimator: a steady-state Kalman filter, which also learns the angle's zero ---- */

/* The model's `guess`, corrected by a reading. `zero` is learned only if no hand is on the pole. */
static inline cartpole_state_t cartpole_correct(cartpole_state_t guess, float x, float theta,
                                                float *zero, int hands_off)
{
    /* The gain: corrections for each metre of innovation, and for each radian. */
    const cartpole_state_t from_x = {$from_x};
    const cartpole_state_t from_theta = {$from_theta};
    const float length = $length; /* m */
    const float zero_gain = $zero_gain; /* rad for each m/s that gravity does not explain */
    const float credible = $credible; /* m/s of that in one period; more is a push */
    const float upright = $upright, max_zero_error = $max_zero_error; /* rad */

    const float x_innovation = x - guess.x;
    const float theta_innovation = cartpole_wrap(theta - *zero - guess.theta);
    const float cosine = cartpole_cos(guess.theta); /* by which cart and pole are coupled */
    const float x_across = cosine * x_innovation, theta_across = cosine * theta_innovation;
    const cartpole_state_t change = {
        from_x.x * x_innovation + from_theta.x * theta_across,
        from_x.x_dot * x_innovation + from_theta.x_dot * theta_across,
        from_x.theta * x_across + from_theta.theta * theta_innovation,
        from_x.theta_dot * x_across + from_theta.theta_dot * theta_innovation,
    };
    if (hands_off && cartpole_abs(guess.theta) < upright) {
        const float unexplained = change.x_dot + length * change.theta_dot;
        *zero -= zero_gain * cartpole_clamp(unexplained, -credible, credible);
        *zero = cartpole_clamp(*zero, -max_zero_error, max_zero_error);
    }
    cartpole_state_t estimate = cartpole_moved(guess, change, 1);
    estimate.theta = cartpole_wrap(estimate.theta);
    return estimate;
}
