/* An exported header, with names that Python can call. It keeps a cartpole_t for each lane. */
#include <string.h>

#include "policy.h"

static cartpole_t lanes[LANES];

void reset(int lane)
{
    memset(&lanes[lane], 0xA5, sizeof lanes[lane]); /* as a stack might leave it */
    cartpole_reset(&lanes[lane]);
}

float step(int lane, float x, float theta) { return cartpole_step(&lanes[lane], x, theta); }
float theta_of(float counts) { return cartpole_theta(counts); }
void stop(int lane) { cartpole_stop(&lanes[lane], 0); }
const char *stopped(int lane) { return lanes[lane].stopped; }
const char *waiting_for(int lane) { return lanes[lane].waiting_for; }

float act(float x, float x_dot, float theta, float theta_dot)
{
    const cartpole_state_t s = {x, x_dot, theta, theta_dot};
    return cartpole_act(s);
}
