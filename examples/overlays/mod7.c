/* B. */
#include "modules.h"
#include "semihost.h"

int has_fewer_bits(uint32_t one, uint32_t other)
{
    for (; one && other; one &= one - 1)
        other &= other - 1;
    return other != 0;
}

void report(const char *label, uint32_t value)
{
    show(label, value);
}
