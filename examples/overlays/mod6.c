/* AB. */
#include "modules.h"

uint32_t digest(const uint32_t *samples)
{
    uint32_t crc = 0xFFFFFFFF;
    for (int at = 0; at < COUNT; at++) {
        crc ^= samples[at];
        for (int bit = 0; bit < 32; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    return ~crc;
}
