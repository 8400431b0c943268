/* Calls the hook in r3, and keeps the FP registers that it is free to change. */
#include "macros.inc"

function __ovly_call_hook
        push    {r4, lr}
        vpush   {d0-d7}
#ifdef HAS_D32
        vpush   {d16-d31}
#endif
        blx     r3
#ifdef HAS_D32
        vpop    {d16-d31}
#endif
        vpop    {d0-d7}
        pop     {r4, pc}
end __ovly_call_hook
