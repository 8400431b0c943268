/* Classic ARM on the Versatile board: SWI, an undefined instruction, and vectored IRQ and FIQ with masking. */
#include "semihost.h"

#define VIC(offset) REG(0x10140000 + offset)
#define TIMER(offset) REG(0x101E2000 + offset)
#define UART(offset) REG(0x101F1000 + offset)
#define GET(name) ({ uint32_t value; __asm__ volatile("mrs %0, " name : "=r"(value)); value & 0xFF; })
#define MODE(bits) __asm__ volatile("msr cpsr_c, #" #bits "\nb 1f\n1:" ::: "memory")

static volatile uint32_t ticks, seen[4], received;

__attribute__((interrupt("SWI"))) void on_swi(void) { seen[0] = GET("cpsr") << 8 | GET("spsr"); }
__attribute__((interrupt("UNDEF"))) void on_undefined(void) { seen[1] = GET("cpsr") << 8 | GET("spsr"); }
__attribute__((interrupt("FIQ"))) void on_fiq(void) { seen[2] = GET("cpsr") << 8 | GET("spsr"), VIC(0x1C) = 2; }

__attribute__((interrupt("IRQ"))) void on_irq(void)
{
    seen[3] = GET("cpsr") << 8 | (GET("spsr") & ~0x20);
    if (VIC(0x30) == 0x1234)
        TIMER(12) = 1, ticks++;
    else
        received = received << 8 | (UART(0) & 0xFF);
    VIC(0x30) = 0;
}

static __attribute__((target("thumb"), noinline)) uint32_t work(void)
{
    uint32_t state = 1;
    while (ticks < 5) {}
    for (int i = 0; i < 50000; i++)
        state = state * 69069 + (state >> 31);
    return state;
}

int main(void)
{
    __asm__ volatile("svc 7\n.inst 0xE7F000F0" ::: "memory");
    VIC(0x0C) = 2, VIC(0x100) = 0x1234, VIC(0x200) = 0x24, VIC(0x10) = 2 | 1 << 4 | 1 << 12, VIC(0x18) = 2;
    show("masked", seen[2] | VIC(4));
    MODE(0x9F);
    TIMER(0) = 200, TIMER(8) = 0xE2;
    while (!TIMER(0x10)) {}
    show("masked", ticks | VIC(0));
    MODE(0x1F);
    show("work", work());
    for (uint32_t before = ticks; ticks == before;)
        __asm__ volatile("mcr p15, 0, r0, c7, c0, 4" ::: "memory");
    UART(0x38) = 0x10;
    while (received < 0x10000) {}
    MODE(0xDF);
    for (int i = 0; i < 4; i++)
        show("modes", seen[i]);
    show("received", received);
    UART(0) = '\n';
    return 0;
}
