#include <stdio.h>

int main(void)
{
    printf("Hello, %d\n", 42);
}
