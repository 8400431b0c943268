/* The loads that an emulator meets. LOAD names the one to run; each returns 0 if it came out right. */
#include "semihost.h"

enum { CYCLES_IN_A_TICK = 25000, WORDS = 256, SWITCHES = 20000 };
static volatile uint32_t ticks, switches;
static uint32_t words[WORDS];

void SysTick_Handler(void) { ticks++; }
void SVC_Handler(void) { REG(0xE000ED04) = 1 << 28; }
void PendSV_Handler(void) { switches++; }

static void start_tick(void)
{
    REG(0xE000E014) = CYCLES_IN_A_TICK - 1;
    REG(0xE000E010) = 7;
}

/* Sorts random numbers again and again: loads, stores, multiplications and branches that go both ways. */
static int sort(int rounds)
{
    uint32_t state = SEED;
    while (rounds--) {
        for (int count = 0; count < WORDS; count++) {
            int at = count;
            state = state * 1664525 + 1013904223;
            for (; at && words[at - 1] > state; at--)
                words[at] = words[at - 1];
            words[at] = state;
        }
        for (int at = 1; at < WORDS; at++)
            if (words[at - 1] > words[at])
                return 1;
    }
    return 0;
}

int short_test(void)
{
    print("sorting\n");
    return sort(1);
}

int spin(void)
{
    start_tick();
    while (ticks < 10000) {}
    return 0;
}

int sleep(void)
{
    start_tick();
    while (ticks < 60000)
        __asm__ volatile("wfi");
    return 0;
}

int compute(void) { return sort(2000); }

int compute_under_tick(void)
{
    start_tick();
    return compute() || !ticks;
}

int switch_often(void)
{
    for (int count = 0; count < SWITCHES; count++)
        __asm__ volatile("svc 0");
    return switches != SWITCHES;
}

int main(void) { return LOAD(); }
