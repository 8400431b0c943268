/* The last page of the bootloader's flash has one halfword programmed for each boot. */
#define BOOT_LOG ((volatile uint16_t *)0x08003C00)

static inline int boots_so_far(void)
{
    int count = 0;
    while (BOOT_LOG[count] != 0xFFFF)
        count++;
    return count;
}
