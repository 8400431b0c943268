    .section .vectors, "ax"
    .arm
    .global Reset_Handler
    .type Reset_Handler, %function
Reset_Handler:
    b start
    .irp name, on_undefined, on_swi, on_prefetch_abort, on_data_abort, on_nothing, on_irq, on_fiq
    b \name
    .weak \name
    .set \name, park
    .endr
park:
    b park

start:
#ifdef __ARM_ARCH_4T__
#ifndef __thumb__
    mov r0, #0x48000000  @ the S3C2440's memory controller
    str r0, [r0]
#endif
#endif
    ldr r0, =stack_top
    .irp mode, 0xd1, 0xd2, 0xd7, 0xdb, 0xd3, 0xdf
    msr cpsr_c, #\mode
    mov sp, r0
    sub r0, r0, #512
    .endr
    ldr r0, =data_load
    ldr r1, =data_start
    ldr r2, =data_end
1:  cmp r1, r2
    ldrlo r3, [r0], #4
    strlo r3, [r1], #4
    blo 1b
    ldr r1, =bss_start
    ldr r2, =bss_end
    mov r3, #0
2:  cmp r1, r2
    strlo r3, [r1], #4
    blo 2b
    ldr r0, =main
    mov lr, pc
    bx r0
    mov r1, r0
    ldr r0, =0x20026
    push {r0, r1}
    mov r1, sp
    mov r0, #0x20
    svc 0x123456
