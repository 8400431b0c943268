/* This runs before the copy, so it can use no variables, strings or tables: they are all found by run address. */
#include <stdint.h>

#define NFCONT (*(volatile uint32_t *)0x4E000004)
#define NFCMD (*(volatile uint8_t *)0x4E000008)
#define NFADDR (*(volatile uint8_t *)0x4E00000C)
#define NFDATA (*(volatile uint32_t *)0x4E000010)
#define NFSTAT (*(volatile uint8_t *)0x4E000020)
enum { PAGE_SIZE = 2048, ENABLED = 1, DESELECTED = 2, READY = 1 };

void copy_from_nand(uint32_t *to, const uint32_t *end)
{
    NFCONT = ENABLED;
    for (unsigned page = 0; to < end; page++) {
        NFCMD = 0x00;
        NFADDR = 0, NFADDR = 0;
        NFADDR = page, NFADDR = page >> 8, NFADDR = page >> 16;
        NFCMD = 0x30;
        while (!(NFSTAT & READY)) {}
        for (int word = 0; word < PAGE_SIZE / 4 && to < end; word++)
            *to++ = NFDATA;
    }
    NFCONT = ENABLED | DESELECTED;
}
