#include "semihost.h"

#define OSC_CONTROL REG(0x40048000)
#define OSC_STATUS REG(0x40048004)
#define CLOCK_SELECT REG(0x40048008)

__attribute__((noinline)) static void start_crystal(void)
{
    OSC_CONTROL = 1;
    while (!(OSC_STATUS & 1)) {}
    CLOCK_SELECT = 2;
    while ((CLOCK_SELECT >> 4 & 3) != 2) {}
}

int main(void)
{
    start_crystal();
    print("running from the crystal\n");
    return 0;
}
