/* A C library's start-up code makes this same call, and passes the words to main as argv. */
#include "semihost.h"

static char line[100];

int main(void)
{
    struct { char *text; uint32_t size; } request = {line, sizeof line};
    if (semihost(SYS_GET_CMDLINE, &request))
        return 1;
    print(line);
    print("\n");
    return 0;
}
