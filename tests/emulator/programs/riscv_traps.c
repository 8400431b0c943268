/* RISC-V on the virt board: exceptions, user mode, the CLINT, and the UART through the PLIC. */
#include "semihost.h"

#define GET(name) ({ uintptr_t value; __asm__ volatile("csrr %0, " name : "=r"(value)); value; })
#define CSR(operation, name, value) __asm__ volatile(operation " " name ", %0" : : "r"((uintptr_t)(value)) : "memory")
#define TRY(name, code) do { \
    print(name "\n"); \
    __asm__ volatile("la t0, 1f\ncsrw mscratch, t0\n" code "\n1:" : : : "t0", "t1", "ra", "memory"); \
} while (0)
#define MSIP REG(0x02000000)
#define MTIMECMP (*(volatile uint64_t *)0x02004000)
#define MTIME REG(0x0200BFF8)
#define PLIC(offset) REG(0x0C000000 + offset)
#define UART(offset) (*(volatile uint8_t *)(0x10000000 + offset))

static volatile uint32_t ticks, order, received;

__attribute__((interrupt, aligned(4))) void on_trap(void)
{
    intptr_t cause = GET("mcause");
    if (cause >= 0) {
        show("  mcause", cause);
        show("  mepc", GET("mepc"));
        show("  mtval", cause == 3 ? 0 : GET("mtval"));
        show("  mstatus", GET("mstatus") & 0x1888);
        CSR("csrw", "mepc", GET("mscratch"));
        CSR("csrs", "mstatus", 0x1800);
        return;
    }
    order = order << 4 | (cause & 15);
    if ((cause & 15) == 3) {
        MSIP = 0;
    } else if ((cause & 15) == 7) {
        MTIMECMP = MTIME + 2000, ticks++;
    } else {
        uint32_t source = PLIC(0x200004);
        while (UART(5) & 1)
            received = received << 8 | UART(0);
        PLIC(0x200004) = source;
    }
}

__attribute__((naked, aligned(64))) static void vectored(void)
{
    __asm__(".option push\n.option norvc\n.rept 3\nunimp\n.endr\nj on_trap\n.option pop");
}

int main(void)
{
    CSR("csrw", "pmpaddr0", -1);
    CSR("csrw", "pmpcfg0", 0x1F);
    TRY("ecall", "ecall");
    TRY("short ebreak", "c.ebreak");
    TRY("illegal", "csrr t1, 0x7C9");
    TRY("read", "li t1, 0x9000000\nlw t1, 0x124(t1)");
    TRY("write", "li t1, 0x9000000\nsb t1, 7(t1)");
    TRY("fetch", "li t1, 0x9000000\njalr t1");
#define TO_USER "li t1, 0x1880\ncsrc mstatus, t1\nla t1, 2f\ncsrw mepc, t1\nmret\n2: "
    TRY("ecall from user mode", TO_USER "ecall");
    TRY("CSR from user mode", TO_USER "csrr t1, mip");

    MTIMECMP = 0, MSIP = 1;
    CSR("csrw", "mie", 0x888);
    __asm__ volatile("wfi");
    show("masked", GET("mip") | order);
    CSR("csrs", "mstatus", 8);
    CSR("csrc", "mstatus", 8);
    show("order", order);
    CSR("csrs", "mstatus", 8);
    uint32_t state = 1;
    for (int i = 0; i < 50000; i++)
        state = state * 69069 + (state >> 31);
    while (ticks < 8)
        __asm__ volatile("wfi");
    show("work", state);

    PLIC(40) = 1, PLIC(0x2000) = 1 << 10, PLIC(0x200000) = 0, UART(1) = 1;
    while (received < 0x10000) {}
    show("received", received);

    CSR("csrw", "mie", 8);
    CSR("csrw", "mtvec", (uintptr_t)vectored | 1);
    order = 0, MSIP = 1;
    while (!order) {}
    show("vectored", order);
    UART(0) = '\n';
    REG(0x100000) = 5 << 16 | 0x3333;
    for (;;) {}
}
