/* Uses much of libc, and each kind of data. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int primes[] = {7, 2, 11, 5, 3};
int calls;
static const char *greeting = "hello";
extern void absent(void) __attribute__((weak));

__attribute__((constructor)) static void before_main(void) { calls = 100; }

__attribute__((section(".ramfunc"), noinline)) int in_ram(int n) { return n + (int)strlen(greeting); }

static int compare(const void *a, const void *b)
{
    calls++;
    return *(const int *)a - *(const int *)b;
}

int main(void)
{
    char *copy = strdup(greeting);
    qsort(primes, 5, sizeof primes[0], compare);
    if (absent) absent();
    printf("%s: %d %d, %d, %d\n", copy, primes[0], primes[4], in_ram(calls > 100), (int)(1000 * sqrt(primes[0])));
    return primes[1];
}
