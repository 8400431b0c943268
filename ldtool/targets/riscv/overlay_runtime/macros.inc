#if __riscv_xlen == 64
#define WORD 8
#define LOAD ld
#define STORE sd
#define ADDRESS .dword
#else
#define WORD 4
#define LOAD lw
#define STORE sw
#define ADDRESS .word
#endif

/* Each function has its own section, which goes if the program or another object replaces it. */
.macro  function name, binding=global
        .section .text.\name, "ax", @progbits
        .balign WORD
        .\binding \name
        .type   \name, @function
\name:
.endm

.macro  end name
        .size   \name, . - \name
.endm

.macro  stub number, target
        jal     t1, __ovly_enter
        .short  0, \number
        ADDRESS \target
.endm
