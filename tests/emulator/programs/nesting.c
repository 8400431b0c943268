/* Priorities, nesting, tail-chaining and masking, on any Cortex-M. */
#include "semihost.h"

#define ISER REG(0xE000E100)
#define ICER REG(0xE000E180)
#define ISPR REG(0xE000E200)
#define ICPR REG(0xE000E280)
#define IABR REG(0xE000E300)
#define IPR0 REG(0xE000E400)
#define ICSR REG(0xE000ED04)
#define AIRCR REG(0xE000ED0C)
#define SCR REG(0xE000ED10)
#define DO(text) __asm__ volatile(text "\ndsb\nisb" ::: "memory")
#define GET(name) ({ uint32_t value; __asm__ volatile("mrs %0, " name : "=r"(value)); value; })
#define SET(name, value) __asm__ volatile("msr " name ", %0\nisb" : : "r"(value) : "memory")

static volatile uint32_t then_pend[4];

static void pend(uint32_t lines) { ISPR = lines; DO(""); }

void IRQ_Handler(void)
{
    uint32_t line = GET("ipsr") - 16, next = then_pend[line];
    show("  enter", line);
    show("  by", (uintptr_t)__builtin_return_address(0));
    then_pend[line] = 0;
    pend(next);
    show("  ICSR", ICSR & ~(1 << 11));
#if __ARM_ARCH > 6
    show("  active", IABR | (ICSR & 1 << 11));
#endif
    show("  leave", line);
}

void NMI_Handler(void) { show("  NMI", GET("primask")); }
void PendSV_Handler(void) { print("  PendSV\n"); }
void SysTick_Handler(void) { print("  SysTick\n"); }
void SVC_Handler(void) { pend(2); ICSR = 1 << 28; DO(""); print("  SVC\n"); }

int main(void)
{
    IPR0 = 0x4080C0C0;
    ISER = 15;
    print("more urgent lines pre-empt\n");
    then_pend[0] = 4, then_pend[2] = 8;
    pend(1);
    print("less urgent and equal ones wait\n");
    then_pend[2] = 3, then_pend[0] = 1;
    pend(4);
    print("PRIMASK\n");
    DO("cpsid i");
    pend(15);
    ICSR = 1u << 31;
    DO("wfi");
    ICPR = 2;
    show("pending", ISPR);
    __asm__ volatile("cpsie i\nisb\ncpsid i" ::: "memory");
    show("pending", ISPR);
    DO("cpsie i");
    print("disabled\n");
    ICER = 1;
    pend(1);
    show("enabled", ISER);
    ISER = 1;
    DO("");
    print("system exceptions\n");
    DO("svc 0");
    ICSR = 1 << 28 | 1 << 26;
    DO("");
#if __ARM_ARCH > 6
    print("BASEPRI\n");
    SET("basepri", 0x80);
    pend(15);
    SET("basepri_max", 0xC0);
    show("pending", ISPR);
    SET("basepri", 0xC0);
    show("pending", ISPR);
    SET("basepri", 0);
    print("FAULTMASK\n");
    DO("cpsid f");
    pend(8);
    show("pending", ISPR);
    DO("cpsie f");
    print("one group\n");
    AIRCR = 0x05FA0700;
    then_pend[0] = 12;
    pend(1);
    show("AIRCR", AIRCR & 0xFFFF0700);
#endif
    return 0;
}
