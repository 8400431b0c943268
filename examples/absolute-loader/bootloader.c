#include "semihost.h"
#include "boot_log.h"

#define APPLICATION ((const uint32_t *)0x08004000)
#define FLASH_KEYR REG(0x40022004)
#define FLASH_SR REG(0x4002200C)
#define FLASH_CR REG(0x40022010)
#define VTOR REG(0xE000ED08)
enum { BUSY = 1, PROGRAM = 1, LOCK = 0x80 };

int main(void)
{
    FLASH_KEYR = 0x45670123;
    FLASH_KEYR = 0xCDEF89AB;
    FLASH_CR = PROGRAM;
    BOOT_LOG[boots_so_far()] = 0;
    while (FLASH_SR & BUSY) {}
    FLASH_CR = LOCK;

    show("bootloader: starting the application at", APPLICATION[1]);
    VTOR = (uint32_t)APPLICATION;
    __asm__ volatile("msr msp, %0\nbx %1" : : "r"(APPLICATION[0]), "r"(APPLICATION[1]));
    __builtin_unreachable();
}
