/* Thread-local data, which picolibc also uses for errno. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

__thread int counter = 5;
__thread long long zeroed;
static __thread char letters[3] = "ab";

int main(void)
{
    zeroed += strtol("99999999999999999999", NULL, 10) > 0;
    printf("%d %d %s %d\n", counter++, (int)zeroed, letters, errno == ERANGE);
}
