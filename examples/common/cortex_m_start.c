/* Start-up code for any Cortex-M. A program defines the handlers that it needs; the others park the core. */
#include "semihost.h"

extern uint32_t data_load[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

void Default_Handler(void)
{
    for (;;) {}
}

#define HANDLER(name) void name##_Handler(void) __attribute__((weak, alias("Default_Handler")))
HANDLER(NMI); HANDLER(HardFault); HANDLER(MemManage); HANDLER(BusFault); HANDLER(UsageFault);
HANDLER(SVC); HANDLER(PendSV); HANDLER(SysTick); HANDLER(IRQ);

void Reset_Handler(void)
{
#ifdef __ARM_FP
    REG(0xE000ED88) = 0xF << 20; /* CPACR */
    __asm__ volatile("dsb\nisb");
#endif
    const uint32_t *from = data_load;
    for (volatile uint32_t *to = data_start; to < data_end;)
        *to++ = *from++;
    for (volatile uint32_t *to = bss_start; to < bss_end;)
        *to++ = 0;
    finish(main());
}

__attribute__((section(".vectors"), used)) void (*const vectors[])(void) = {
    (void (*)(void))stack_top, Reset_Handler, NMI_Handler, HardFault_Handler,
    MemManage_Handler, BusFault_Handler, UsageFault_Handler,
    [11] = SVC_Handler, [14] = PendSV_Handler, SysTick_Handler,
    [16 ... 63] = IRQ_Handler,
};
