/* ovly_sync for cores with a CP15. */
#include "macros.inc"

function ovly_sync, weak
        mrs     r2, cpsr
        tst     r2, #15
        beq     2f                      @ user mode cannot reach CP15
        add     r1, r0, r1
        bic     r0, r0, #15
1:      mcr     p15, 0, r0, c7, c10, 1  @ clean a line of the data cache
        add     r0, r0, #16
        cmp     r0, r1
        blo     1b
        mov     r0, #0
#if __ARM_ARCH >= 7
        dsb
        mcr     p15, 0, r0, c7, c5, 0   @ empty the instruction cache
        mcr     p15, 0, r0, c7, c5, 6   @ and the branch predictor
2:      dsb
        isb
#else
        mcr     p15, 0, r0, c7, c10, 4  @ drain the write buffer
        mcr     p15, 0, r0, c7, c5, 0   @ empty the instruction cache
2:
#endif
        bx      lr
end ovly_sync
