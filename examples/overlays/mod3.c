/* A, which stays loaded while its children AA and AB take turns. */
#include "modules.h"

uint32_t analyse(void)
{
    uint32_t samples[COUNT];
    fill(samples);
    checkpoint("unsorted", digest(samples));
    sort(samples, has_fewer_bits);
    return digest(samples);
}
