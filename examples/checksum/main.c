/* Works out the CRC-32 of its own image in flash, and compares it with the one that the link stored. */
#include <stdint.h>

extern const uint8_t image_start[], data_image[];
extern uint8_t data_start[], data_end[], stack_top[];
extern const uint32_t image_crc;

enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18, APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };

static char report[] = "CRC-32 ........: ";

static void semihost(uint32_t operation, uintptr_t argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

/* The same as zlib's crc32(). */
static uint32_t crc32(const uint8_t *bytes, uintptr_t size)
{
    uint32_t crc = 0xFFFFFFFF;
    while (size--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    return ~crc;
}

static int image_is_intact(void)
{
    uint32_t crc = crc32(image_start, (uintptr_t)&image_crc - (uintptr_t)image_start);
    for (int digit = 0; digit < 8; digit++)
        report[14 - digit] = "0123456789abcdef"[crc >> 4 * digit & 15];
    semihost(SYS_WRITE0, (uintptr_t)report);
    semihost(SYS_WRITE0, (uintptr_t)(crc == image_crc ? "the image is intact\n" : "the image is damaged\n"));
    return crc == image_crc;
}

void reset(void)
{
    const uint8_t *from = data_image;
    for (volatile uint8_t *to = data_start; to < data_end;)
        *to++ = *from++;
    __asm__ volatile("" ::: "memory"); /* nothing may touch .data before it is copied */
    semihost(SYS_EXIT, image_is_intact() ? APPLICATION_EXIT : RUN_TIME_ERROR);
}

static void fault(void)
{
    semihost(SYS_EXIT, RUN_TIME_ERROR);
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))stack_top, reset, fault, fault,
};
