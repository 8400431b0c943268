#include <stdint.h>

#define UCON0 (*(volatile uint32_t *)0x50000004)
#define UTRSTAT0 (*(volatile uint32_t *)0x50000010)
#define UTXH0 (*(volatile uint8_t *)0x50000020)

/* Large enough that its end is beyond what the boot ROM copies. */
const char *table[2000] = {[1999] = "this came from the end of the table\r\n"};

static void print(const char *text)
{
    for (; *text; UTXH0 = *text++)
        while (!(UTRSTAT0 & 2)) {}
}

int main(void)
{
    UCON0 = 5;
    print("main is running in SDRAM\r\n");
    print(table[1999]);
    return 0;
}
