/* AA. The comparison is in B, so each one evicts this loop. That works, but thrashes. */
#include "modules.h"

void sort(uint32_t *samples, int (*is_before)(uint32_t, uint32_t))
{
    for (int next = 1; next < COUNT; next++) {
        uint32_t sample = samples[next];
        int at = next;
        for (; at > 0 && is_before(sample, samples[at - 1]); at--)
            samples[at] = samples[at - 1];
        samples[at] = sample;
    }
}
