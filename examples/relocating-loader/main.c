#include "semihost.h"

static int twice(int value) { return 2 * value; }

/* Absolute addresses, which the loader must correct: of a function, and of a string. */
int (*volatile operation)(int) = twice;
const char *volatile label = "main runs at";

int main(void)
{
    show(label, (uintptr_t)main & ~1);
    return operation(21) != 42;
}
