/* The patterns that ldtool copies. It fills in the segment's number, and what `target` and `setjmp` stand for. */
#include "macros.inc"

        .section .stub, "ax", %progbits
        .balign 4
        stub    0, target

        .section .landing, "ax", %progbits
        .balign 4
        bl      setjmp
        stub    0xFFFE, target
