/* Between a stub and manager.c. Every register is kept but ra and t1, which any `tail` or PLT entry changes too. */
#include "macros.inc"

.macro  each_register operation
        .set    .Loffset, 0
#ifdef __riscv_32e
        .irp    register, a0, a1, a2, a3, a4, a5, t0, t2
#else
        .irp    register, a0, a1, a2, a3, a4, a5, a6, a7, t0, t2, t3, t4, t5, t6
#endif
        \operation \register, .Loffset(sp)
        .set    .Loffset, .Loffset + WORD
        .endr
.endm

function __ovly_enter
        addi    sp, sp, -16 * WORD
        STORE   ra, 15 * WORD(sp)
        each_register STORE
        mv      a2, a0
        addi    a0, t1, 4               # past the segment's number
        addi    a1, sp, 15 * WORD
        call    __ovly_dispatch
        mv      ra, a0
        each_register LOAD
        LOAD    t1, 15 * WORD(sp)
        addi    sp, sp, 16 * WORD
        jr      t1
end __ovly_enter

function __ovly_return
        stub    0xFFFF, 0
end __ovly_return

function __ovly_call_hook, weak
        jr      a3
end __ovly_call_hook

function ovly_sync, weak
        fence.i
        ret
end ovly_sync
