        .syntax unified
#ifdef __thumb__
        .thumb
#endif

/* Each function has its own section, which goes if the program or another object replaces it. */
.macro  function name, binding=global
        .section .text.\name, "ax", %progbits
        .balign 4
        .\binding \name
        .type   \name, %function
\name:
.endm

.macro  end name
        .size   \name, . - \name
.endm

.macro  stub number, target
        push    {lr}
        bl      __ovly_enter
#ifndef __thumb__
        .short  0
#endif
        .short  \number
        .word   \target
.endm
