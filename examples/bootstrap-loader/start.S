/* This is linked for SDRAM at 0x30000000, but starts out in SRAM at 0.
 *
 * `b`, `bl` and `adr` hold a distance from the program counter, so they work wherever the code is. `ldr pc, =main`
 * holds main's run address, in SDRAM, where there is nothing until the copy has been made.
 */
    .section .vectors, "ax"
    .global reset
    .type reset, %function
reset:
    b start                     @ a distance: this stays in SRAM
    .rept 7
    b .
    .endr

start:
    mov r0, #0x53000000         @ stop the watchdog
    mov r1, #0
    str r1, [r0]

    adr r1, memory_settings     @ a distance: the copy of the table that is in SRAM
    ldmia r1, {r1-r13}
    mov r0, #0x48000000         @ the memory controller
    stmia r0, {r1-r13}

#ifdef TOO_EARLY
    ldr pc, =main
#endif

    mov sp, #4096
    ldr r0, =image_start        @ run addresses, used only as numbers
    ldr r1, =image_end
    bl copy_from_nand           @ a distance: still in SRAM

    ldr r0, =bss_start
    ldr r1, =bss_end
    mov r2, #0
1:  cmp r0, r1
    strlo r2, [r0], #4
    blo 1b

    ldr sp, =0x34000000
    ldr lr, =finished
    ldr pc, =main               @ a run address: this is the jump to SDRAM
finished:
    b finished

memory_settings:
    .word 0x22011110, 0x700, 0x700, 0x700, 0x700, 0x700, 0x700
    .word 0x18005, 0x18005, 0x8C07A3, 0xB1, 0x30, 0x30
