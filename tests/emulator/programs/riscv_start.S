    .section .vectors, "ax"
    .global Reset_Handler
Reset_Handler:
    la sp, stack_top
    la t0, on_trap
    csrw mtvec, t0
#ifdef __riscv_flen
    li t0, 1 << 13
    csrs mstatus, t0
#endif
    la t0, data_load
    la t1, data_start
    la t2, data_end
1:  bgeu t1, t2, 2f
    lw t3, (t0)
    sw t3, (t1)
    addi t0, t0, 4
    addi t1, t1, 4
    j 1b
2:  la t1, bss_start
    la t2, bss_end
3:  bgeu t1, t2, 4f
    sw zero, (t1)
    addi t1, t1, 4
    j 3b
4:  call main
    addi sp, sp, -16
    li t0, 0x20026
#if __riscv_xlen == 64
    sd t0, (sp)
    sd a0, 8(sp)
#else
    sw t0, (sp)
    sw a0, 4(sp)
#endif
    mv a1, sp
    li a0, 0x20
    .balign 16
    .option norvc
    slli x0, x0, 31
    ebreak
    srai x0, x0, 7

    .weak on_trap
on_trap:
park:
    j park
