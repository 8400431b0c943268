/* Printing and exiting through semihosting, with no C library. */
#ifndef SEMIHOST_H
#define SEMIHOST_H
#include <stdint.h>

#define REG(address) (*(volatile uint32_t *)(address))

enum { SYS_WRITE0 = 0x04, SYS_GET_CMDLINE = 0x15, SYS_EXIT_EXTENDED = 0x20 };

static inline intptr_t semihost(uintptr_t operation, const void *parameter)
{
#if defined(__riscv)
    register uintptr_t result __asm__("a0") = operation;
    register const void *second __asm__("a1") = parameter;
#define SEMIHOST_CALL ".balign 16\n.option push\n.option norvc\nslli x0, x0, 31\nebreak\nsrai x0, x0, 7\n.option pop"
#else
    register uintptr_t result __asm__("r0") = operation;
    register const void *second __asm__("r1") = parameter;
#if __ARM_ARCH_PROFILE == 'M'
#define SEMIHOST_CALL "bkpt 0xab"
#elif defined(__thumb__)
#define SEMIHOST_CALL "svc 0xab"
#else
#define SEMIHOST_CALL "svc 0x123456"
#endif
#endif
    __asm__ volatile(SEMIHOST_CALL : "+r"(result) : "r"(second) : "memory");
    return result;
}

static inline void print(const char *text)
{
    semihost(SYS_WRITE0, text);
}

/* Prints a line: the label, then the value in hexadecimal. */
static inline void show(const char *label, uint32_t value)
{
    char text[13];
    text[0] = ' ', text[1] = '0', text[2] = 'x', text[11] = '\n', text[12] = 0;
    for (int at = 10; at > 2; at--, value >>= 4)
        text[at] = (value & 15) + ((value & 15) < 10 ? '0' : 'a' - 10);
    print(label);
    print(text);
}

static inline __attribute__((noreturn)) void finish(int status)
{
    uintptr_t reason_and_status[2] = {0x20026, status};
    for (;;)
        semihost(SYS_EXIT_EXTENDED, reason_and_status);
}
#endif
