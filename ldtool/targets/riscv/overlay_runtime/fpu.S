/* Calls the hook in a3, and keeps the FP registers that it is free to change. */
#include "macros.inc"

#if __riscv_flen == 64
#define FLOAT_LOAD fld
#define FLOAT_STORE fsd
#else
#define FLOAT_LOAD flw
#define FLOAT_STORE fsw
#endif
#define FRAME (20 * __riscv_flen / 8 + 16)

.macro  each_register operation
        .set    .Loffset, 16
        .irp    register, fa0, fa1, fa2, fa3, fa4, fa5, fa6, fa7, ft0, ft1, ft2, ft3, ft4, ft5, ft6, ft7, ft8, ft9, ft10, ft11
        \operation \register, .Loffset(sp)
        .set    .Loffset, .Loffset + __riscv_flen / 8
        .endr
.endm

function __ovly_call_hook
        addi    sp, sp, -FRAME
        STORE   ra, 0(sp)
        each_register FLOAT_STORE
        jalr    a3
        each_register FLOAT_LOAD
        LOAD    ra, 0(sp)
        addi    sp, sp, FRAME
        ret
end __ovly_call_hook
