/* The least program that uses all of an exported header, as C or as C++. */
#include "policy.h"

volatile float x, counts, u;

int main(void)
{
    cartpole_t c;
    cartpole_reset(&c);
    while (!c.stopped)
        u = cartpole_step(&c, x, cartpole_theta(counts));
    return *c.stopped;
}
