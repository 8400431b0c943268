/* The micro:bit's UART, timer, random numbers and flash. */
#include "semihost.h"

#define UART(offset) REG(0x40002000 + offset)
#define TIMER(offset) REG(0x40008000 + offset)
#define RNG(offset) REG(0x4000D000 + offset)
#define NVMC(offset) REG(0x4001E000 + offset)

static volatile uint32_t ticks;

void IRQ_Handler(void) { TIMER(0x140) = 0, ticks++; }

int main(void)
{
    UART(0x500) = 4, UART(0) = 1, UART(8) = 1;
    for (int i = 0; i < 3; i++) {
        while (!UART(0x108)) {}
        UART(0x108) = 0;
        UART(0x51C) = UART(0x518) ^ 0x20;
        while (!UART(0x11C)) {}
        UART(0x11C) = 0;
    }
    TIMER(0x510) = 4, TIMER(0x540) = 1000, TIMER(0x200) = 1, TIMER(0x304) = 1 << 16, TIMER(0) = 1;
    REG(0xE000E100) = 1 << 8;
    REG(0xE000E014) = 16 * 5500, REG(0xE000E018) = 0, REG(0xE000E010) = 5;
    while (!(REG(0xE000E010) & 1 << 16)) {}
    TIMER(0x44) = 1;
    show(" ticks", ticks);
    show("tenths", TIMER(0x544) / 200);
    RNG(0) = 1;
    while (!RNG(0x100)) {}
    NVMC(0x504) = 2, NVMC(0x508) = 0x20000, NVMC(0x504) = 1;
    REG(0x20000) = 0x1234FFFF, REG(0x20000) = 0xFF0F5678;
    show("flash", REG(0x20000));
    show("page size", REG(0x10000010));
    return 0;
}
