#include "semihost.h"
#include "boot_log.h"

#define AIRCR REG(0xE000ED0C)

int main(void)
{
    show("application: boots so far", boots_so_far());
    while (boots_so_far() < 2)
        AIRCR = 0x05FA0004; /* reset */
    return 0;
}
