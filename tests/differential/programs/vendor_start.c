#include <stdint.h>
#include <stdlib.h>

extern uint32_t _sidata[], _sdata[], _edata[], _sbss[], _ebss[], _estack[];
void __libc_init_array(void), initialise_monitor_handles(void);
int main(void);

void Reset_Handler(void)
{
    const uint32_t *from = _sidata;
    for (uint32_t *to = _sdata; to < _edata;) *to++ = *from++;
    for (uint32_t *to = _sbss; to < _ebss;) *to++ = 0;
    initialise_monitor_handles();
    __libc_init_array();
    exit(main());
}

void Default_Handler(void) { for (;;) {} }
void HardFault_Handler(void) __attribute__((weak, alias("Default_Handler")));

__attribute__((section(".isr_vector"), used)) void (*const vectors[])(void) = {
    (void (*)(void))_estack, Reset_Handler, Default_Handler, HardFault_Handler,
};
