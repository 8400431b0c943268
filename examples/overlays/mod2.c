/* The root. A calls this, this calls B, which evicts A, and the return brings A back. */
#include "modules.h"

static uint32_t checkpoints;

void checkpoint(const char *label, uint32_t value)
{
    report("checkpoint", ++checkpoints);
    report(label, value);
}
