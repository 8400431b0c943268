/* Between a stub and manager.c. Every register but lr is kept, and so are the flags: GCC's -fipa-ra lets a caller
 * rely on any register that it knows the callee not to use. */
#include "macros.inc"

function __ovly_enter
        push    {r0-r6}                 @ above these is the lr that the stub pushed
        mov     r4, ip
#ifdef __thumb__
        mrs     r5, apsr
        movs    r2, r0
        mov     r0, lr
        adds    r0, #1                  @ less the Thumb bit, and past the segment's number
#else
        mrs     r5, cpsr
        mov     r2, r0
        add     r0, lr, #4
#endif
        add     r1, sp, #28
        bl      __ovly_dispatch
        mov     lr, r0
        mov     ip, r4
#ifdef __thumb__
        msr     apsr_nzcvq, r5
        pop     {r0-r6, pc}
#else
        ldr     r0, [sp, #28]           @ on ARMv4T a pop cannot change state, so change first
        tst     r0, #1
        adreq   r0, 1f
        adrne   r0, 2f + 1
        msr     cpsr_f, r5
        bx      r0
1:      pop     {r0-r6, pc}
        .thumb
2:      pop     {r0-r6, pc}
        .arm
#endif
end __ovly_enter

function __ovly_return
        stub    0xFFFF, 0
end __ovly_return

function __ovly_call_hook, weak
        bx      r3
end __ovly_call_hook

function ovly_sync, weak
#ifdef __thumb__
        dsb
        mrs     r2, control
        lsrs    r2, #1
        bcs     3f                      @ unprivileged code cannot reach the cache controls
        ldr     r2, =0xE000ED14         @ CCR
        ldr     r2, [r2]
        lsls    r2, #14
        lsrs    r2, #30
        beq     3f                      @ both caches are off, or there are none
        ldr     r2, =0xE000EF50
        adds    r1, r0
        lsrs    r0, #5
        lsls    r0, #5
1:      str     r0, [r2, #0x18]         @ DCCMVAC: clean a line of the data cache
        adds    r0, #32
        cmp     r0, r1
        blo     1b
        dsb
        str     r0, [r2]                @ ICIALLU: empty the instruction cache
        dsb
3:      isb
#endif
        bx      lr
        .ltorg
end ovly_sync
