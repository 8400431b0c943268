#include "semihost.h"

volatile uint32_t in_ram = 0x1234;
__attribute__((section(".ccm"))) volatile uint32_t in_ccm = 0x5678;
volatile uint32_t cleared;

int main(void)
{
    show("in_ram is at", (uintptr_t)&in_ram);
    show("in_ccm is at", (uintptr_t)&in_ccm);
    return !(in_ram == 0x1234 && in_ccm == 0x5678 && cleared == 0);
}
