/* The MPS2's timers and UART, by interrupt; bit-banding; VTOR; sleep on exit. */
#include "semihost.h"

#define UART(offset) REG(0x40004000 + offset)
#define TIMER(offset) REG(0x40000000 + offset)
#define DUAL(offset) REG(0x40002000 + offset)
#define SYSTICK(offset) REG(0xE000E010 + offset)

static volatile uint32_t ticks, timer_ticks, dual_ticks, bits, length;
static char line[16];
static void (*table[64])(void) __attribute__((aligned(256)));

static void on_tick(void) { if (++ticks == 10) REG(0xE000ED10) = 0; }
static void on_timer(void) { TIMER(12) = 1, timer_ticks++; }
static void on_dual_timer(void) { DUAL(12) = 1, dual_ticks++; }
static void on_receive(void) { UART(12) = 2, line[length++] = UART(0); }

int main(void)
{
    table[15] = on_tick, table[16] = on_receive, table[16 + 8] = on_timer, table[16 + 10] = on_dual_timer;
    REG(0xE000ED08) = (uintptr_t)table;
    REG(0xE000E100) = 1 | 1 << 8 | 1 << 10;
    UART(16) = 16, UART(8) = 11;
    while (length < 3) {}
    for (char *next = line; *next; next++)
        UART(0) = *next ^ 0x20;

    TIMER(8) = 70000, TIMER(0) = 9;
    DUAL(0) = 2900, DUAL(8) = 0xE6;
    SYSTICK(4) = 49999, SYSTICK(8) = 0, SYSTICK(0) = 7;
    REG(0xE000ED10) = 2;
    __asm__ volatile("wfi" ::: "memory");
    while (ticks < 10) {}
    TIMER(0) = DUAL(8) = 0;
    show(" timer", timer_ticks);
    show("dual timer", dual_ticks);
    SYSTICK(0) = 5;
    (void)SYSTICK(0);
    while (!(SYSTICK(0) & 1 << 16)) {}
    show("COUNTFLAG clears", SYSTICK(0));

    volatile uint32_t *alias = (uint32_t *)(0x22000000 + 32 * ((uintptr_t)&bits - 0x20000000));
    alias[3] = alias[17] = alias[31] = 1, alias[3] = 0;
    show("bit-band", bits | alias[17]);
    show("mirror", REG((uintptr_t)&bits + 0x400000));
    return 0;
}
