/* Threads on the process stack, pre-empted by SysTick. Each result must be what it is with no pre-emption. */
#include "semihost.h"

enum { THREADS = 3, WORDS = 256 };
static uint32_t stacks[THREADS][WORDS] __attribute__((aligned(8))), *saved[THREADS];
static volatile uint32_t results[THREADS], finished[THREADS], switches, kinds_of_return;
static int current = -1;

static __attribute__((noinline)) uint32_t work(uint32_t state)
{
    uint32_t sum = 0;
#ifdef __ARM_FP
    if (state) {  /* thread 0 never touches the FPU, so both kinds of frame occur */
        float a = state, b = 1, c = 2;
        __asm__ volatile("vmsr fpscr, %0" : : "r"(state << 22));  /* a rounding mode of its own */
        for (int i = 0; i < 20000; i++) {
            register float kept __asm__("s20") = a / 3;
            __asm__ volatile("b 1f\n1:" : "+t"(kept));
            a = a * 0.999f + b / c, b += kept / 1000, c = c > 50 ? 2 : c + 0.7f;
        }
        sum = a * 1000;
    }
#endif
    for (int i = 0; i < 30000; i++) {
        state = state * 1664525 + 1013904223;
        sum = state & 0x100 ? sum + (state >> 9) : sum ^ state;
    }
    return sum;
}

static void thread(uint32_t number)
{
    if (number == 1 && __ARM_ARCH > 6)
        __asm__ volatile("svc 0");
    results[number] = work(number);
    finished[number] = 1;
    while (number || !finished[1] || !finished[2]) {}
    for (int i = 0; i < THREADS; i++)
        show("result", results[i]);
    show("pre-empted often", switches > 20);
    show("kinds of return", kinds_of_return);
    finish(0);
}

uint32_t *next_thread(uint32_t *sp)
{
    if (current >= 0) {
        saved[current] = sp;
        kinds_of_return |= 1u << (sp[0] & 31);
    }
    switches++;
    return saved[current = (current + 1) % THREADS];
}

void SVC_Handler(void) { __asm__ volatile("msr control, %0" : : "r"(1)); }  /* unprivileged from here on */

void SysTick_Handler(void)
{
#ifdef __ARM_FP
    __asm__ volatile("vmov s0, s1, %0, %0\nvmsr fpscr, %0" : : "r"(0) : "s0", "s1");
#endif
    REG(0xE000ED04) = 1 << 28;
}

/* Saves EXC_RETURN, r4 to r7, r8 to r11, and s16 to s31 if the thread has used them. */
__attribute__((naked)) void PendSV_Handler(void)
{
    __asm__(".syntax unified\nmrs r0, psp\n"
#ifdef __ARM_FP
            "tst lr, #16\nit eq\nvstmdbeq r0!, {s16-s31}\n"
#endif
            "subs r0, #36\nmov r3, lr\nstmia r0!, {r3-r7}\n"
            "mov r4, r8\nmov r5, r9\nmov r6, r10\nmov r7, r11\nstmia r0!, {r4-r7}\nsubs r0, #36\n"
            "bl next_thread\n"
            "movs r1, r0\nadds r0, #20\nldmia r0!, {r4-r7}\nmov r8, r4\nmov r9, r5\nmov r10, r6\nmov r11, r7\n"
            "ldmia r1!, {r3-r7}\n"
#ifdef __ARM_FP
            "tst r3, #16\nit eq\nvldmiaeq r0!, {s16-s31}\n"
#endif
            "msr psp, r0\nbx r3");
}

int main(void)
{
    for (int i = 0; i < THREADS; i++) {
        uint32_t *frame = &stacks[i][WORDS - 8];
        frame[0] = i, frame[6] = (uintptr_t)thread & ~1, frame[7] = 1 << 24;
        saved[i] = frame - 9;
        saved[i][0] = 0xFFFFFFFD;
    }
    __asm__ volatile("msr psp, %0" : : "r"(&stacks[0][WORDS / 2]));
    REG(0xE000ED20) = 0x00FF0000;
    REG(0xE000E014) = 2999;
    REG(0xE000E010) = 7;
    for (;;) {}
}
