/* Each fault reaches the firmware's handler with its status registers, and the handler resumes after it. */
#include "semihost.h"

#define CCR REG(0xE000ED14)
#define SHCSR REG(0xE000ED24)
#define CFSR REG(0xE000ED28)
#define HFSR REG(0xE000ED2C)
#define BFAR REG(0xE000ED38)
#define CPACR REG(0xE000ED88)
#define NOWHERE "0x70000000"
#define TRY(name, code) do { \
    print(name "\n"); \
    __asm__ volatile("adr r0, 1f\nstr r0, %0\n" code "\n.balign 4\n1:" : "=m"(resume) : : "r0", "r1", "r2", "r3", "lr", "cc", "memory"); \
} while (0)

static uint32_t resume;

void on_fault(uint32_t *frame, uint32_t exception)
{
    show("  exception", exception);
    show("  pc", frame[6]);
    show("  xpsr", frame[7] & 0x0700FFFF);
    show("  CFSR", CFSR);
    show("  HFSR", HFSR);
    show("  SHCSR", SHCSR);
    if (CFSR & 1 << 15)
        show("  BFAR", BFAR);
    CFSR = CFSR, HFSR = HFSR;
    frame[6] = resume, frame[7] = (frame[7] & 1 << 9) | 1 << 24;
    __asm__ volatile("msr control, %0\ncpsie i" : : "r"(0));
}

__attribute__((naked)) void HardFault_Handler(void) { __asm__("mov r0, sp\nmrs r1, ipsr\nb on_fault"); }
void MemManage_Handler(void) __attribute__((alias("HardFault_Handler")));
void BusFault_Handler(void) __attribute__((alias("HardFault_Handler")));
void UsageFault_Handler(void) __attribute__((alias("HardFault_Handler")));

static __attribute__((noinline)) void each_fault(void)
{
    TRY("undefined", "udf 1");
    TRY("undefined after a hint", "yield\nudf 1");
    TRY("read", "mov r1, #" NOWHERE "\nldr r2, [r1, #0x124]");
    TRY("write", "mov r1, #" NOWHERE "\nstrb r2, [r1, #7]");
    TRY("in an IT block", "mov r1, #" NOWHERE "\ncmp r1, r1\nitte eq\nmoveq r2, r1\nldreq r2, [r1]\nmovne r2, r1");
    TRY("fetch", "mov r1, #" NOWHERE "\nadds r1, #1\nblx r1");
    TRY("execute never", "mov r1, #0xF0000000\nadds r1, #1\nblx r1");
    TRY("ARM state", "bx r0");
    TRY("unaligned stack", "sub sp, #4\nadr r0, 2f\nstr r0, %0\nudf 2\n.balign 4\n2: add sp, #4");
    TRY("masked SVC", "cpsid i\nsvc 0");
    TRY("unprivileged", "ldr r1, =0xE000ED04\nmovs r2, #1\nmsr control, r2\nisb\nldr r2, [r1]");
    TRY("no trap on division", "movs r1, #0\nudiv r2, r0, r1");
    CCR |= 16;
    TRY("division", "movs r1, #1\nsdiv r2, r0, r1\nmovs r1, #0\nudiv r2, r0, r1");
    CCR &= ~16;
    CPACR = 0;
    TRY("FPU off", "isb\n.inst.w 0xee300a00");
}

int main(void)
{
    each_fault();
    SHCSR = 7 << 16;
    each_fault();
    return 0;
}
