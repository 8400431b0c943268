/* The patterns that ldtool copies. It fills in the segment's number, and what `target` and `setjmp` stand for. */
#include "macros.inc"

        .section .stub, "ax", @progbits
        .balign WORD
        stub    0, target

        .section .landing, "ax", @progbits
        .balign WORD
        call    setjmp
        stub    0xFFFE, target
