/* `greeting` is stored in flash, copied to RAM by start.c, and changed there. */
#include <stdint.h>

char greeting[] = "Hello from ROM!\n";
int lines_printed;

static void semihost(int operation, const void *argument)
{
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(const char *text)
{
    semihost(0x04, text);
    lines_printed++;
}

void finish(int status)
{
    const int reason[] = {0x20026, status};
    semihost(0x20, reason);
}

int main(void)
{
    greeting[12] = 'A';
    print(greeting);
    return lines_printed - 1;
}
