static inline int is_in_interrupt(void)
{
    unsigned status;
#ifdef __thumb__
    __asm__ volatile("mrs %0, ipsr" : "=r"(status));
    return status != 0;
#else
    enum { FIQ = 1, IRQ = 2, ABORT = 7, UNDEFINED = 11 };
    __asm__ volatile("mrs %0, cpsr" : "=r"(status));
    return (1 << FIQ | 1 << IRQ | 1 << ABORT | 1 << UNDEFINED) >> (status & 15) & 1;
#endif
}
