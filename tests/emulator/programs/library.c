#include <stdio.h>
#include <stdlib.h>

static int initialised = 42, cleared;

int main(void)
{
    char *text = malloc(2000);
    snprintf(text, 2000, "%d %d %.3f", initialised, cleared, 2.5);
    puts(text);
    exit(7);
}
