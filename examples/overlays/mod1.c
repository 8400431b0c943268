/* The root. No module knows that there are overlays. */
#include "modules.h"

int main(void)
{
    uint32_t result = analyse();
    report("result", result);
    return result != 0xAEBAFF84;
}
