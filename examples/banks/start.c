/* Start-up code that knows nothing of the memory map: it walks the tables that ldtool makes. */
#include "semihost.h"

struct copy { const uint32_t *from; uint32_t *to; uintptr_t words; };
struct zero { uint32_t *to; uintptr_t words; };
extern const struct copy __copy_table_start__[], __copy_table_end__[];
extern const struct zero __zero_table_start__[], __zero_table_end__[];
extern void (*const __init_array_start[])(void), (*const __init_array_end[])(void);
extern uint32_t __StackTop[];
int main(void);

void Reset_Handler(void)
{
    for (const struct copy *entry = __copy_table_start__; entry < __copy_table_end__; entry++)
        for (uintptr_t i = 0; i < entry->words; i++)
            entry->to[i] = entry->from[i];
    for (const struct zero *entry = __zero_table_start__; entry < __zero_table_end__; entry++)
        for (uintptr_t i = 0; i < entry->words; i++)
            ((volatile uint32_t *)entry->to)[i] = 0;
    for (void (*const *constructor)(void) = __init_array_start; constructor < __init_array_end; constructor++)
        (*constructor)();
    finish(main());
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {__StackTop, Reset_Handler};
