/* AA. Its variable stays in the root, and keeps its value when the code is evicted. */
#include "modules.h"

static uint32_t seed = 1;

void fill(uint32_t *samples)
{
    for (int at = 0; at < COUNT; at++)
        samples[at] = seed = seed * 1664525 + 1013904223;
}
