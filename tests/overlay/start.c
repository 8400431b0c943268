/* Start-up and semihosting for every machine in machines.py. */
#include <stdint.h>

#include "host.h"

extern char data_start[], data_end[], data_image[], bss_start[], bss_end[], stack_top[];
extern void (*init_start[])(void), (*init_end[])(void);
int main(void);

static void host(long operation, const void *argument)
{
#ifdef __riscv
    register long a0 __asm__("a0") = operation;
    register const void *a1 __asm__("a1") = argument;
    __asm__ volatile(".balign 16\n.option push\n.option norvc\nslli x0, x0, 31\nebreak\nsrai x0, x0, 7\n.option pop"
                     : "+r"(a0) : "r"(a1) : "memory");
#else
    register long r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
#if __ARM_ARCH_PROFILE == 'M'
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
#elif defined __thumb__
    __asm__ volatile("svc 0xab" : "+r"(r0) : "r"(r1) : "memory", "lr");
#else
    __asm__ volatile("svc 0x123456" : "+r"(r0) : "r"(r1) : "memory", "lr");
#endif
#endif
}

void say(const char *text) { host(4, text); }

void show(unsigned value)
{
    char text[] = "00000000\n";
    for (int at = 7; at >= 0; at--, value >>= 4)
        text[at] = "0123456789abcdef"[value & 15];
    say(text);
}

void finish(int status)
{
    long block[] = {0x20026, status};
    for (;;)
        host(0x20, block);
}

#ifndef SILENT_FAULTS
void ovly_fault(int reason) { finish(100 + reason); }
#endif

void begin(void)
{
#if defined __ARM_FP && __ARM_ARCH_PROFILE == 'M'
    *(volatile uint32_t *)0xE000ED88 |= 15 << 20;
    __asm__ volatile("dsb\nisb");
#elif defined __ARM_FP
#if __ARM_ARCH >= 7
    __asm__ volatile("mcr p15, 0, %0, c1, c0, 2\nisb" : : "r"(15 << 20));
#endif
    __asm__ volatile("vmsr fpexc, %0" : : "r"(1 << 30));
#elif defined __riscv_flen
    __asm__ volatile("csrs mstatus, %0" : : "r"(1 << 13));
#endif
#ifdef EARLY
    EARLY;
#endif
    __builtin_memcpy(data_start, data_image, data_end - data_start);
    __builtin_memset(bss_start, 0, bss_end - bss_start);
    for (void (**constructor)(void) = init_start; constructor < init_end; constructor++)
        (*constructor)();
    finish(main());
}

#ifdef __riscv
__asm__(".section .vectors, \"ax\"\n.global reset\nreset:\n.option push\n.option norelax\n"
        "la gp, __global_pointer$\n.option pop\nla sp, stack_top\ntail begin\n.text");
#elif __ARM_ARCH_PROFILE == 'M'
void reset(void) __attribute__((alias("begin")));
__attribute__((weak)) void on_pendsv(void) {}
static void on_fault(void) { finish(99); }
__attribute__((section(".vectors"), used)) static void *const vectors[16] = {
    stack_top, reset, on_fault, on_fault, [14] = on_pendsv};
#else
__attribute__((naked, section(".vectors"), target("arm"))) void reset(void)
{
    __asm__("ldr sp, =stack_top\nldr r0, =begin\nbx r0\n.ltorg");
}
#endif
