/* Reads a sensor ten times a second, and heats while it is below the target. + and - on the UART move the target. */
#include "semihost.h"

#define USART_SR REG(0x40013800)
#define USART_DR REG(0x40013804)
#define USART_CR1 REG(0x4001380C)
#define SENSOR REG(0x60000000)
#define SYST_CSR REG(0xE000E010)
#define SYST_RVR REG(0xE000E014)
enum { RXNE = 0x20, TXE = 0x80 };

volatile int target = 20, is_heating, readings;

void SysTick_Handler(void)
{
    is_heating = (int)SENSOR < target;
    readings++;
}

static void send(const char *text)
{
    for (; *text; USART_DR = *text++)
        while (!(USART_SR & TXE)) {}
}

int main(void)
{
    USART_CR1 = 0x200C;
    SYST_RVR = 8000000 / 10 - 1;
    SYST_CSR = 7;
    send("ready\n");
    for (;;) {
        while (!(USART_SR & RXNE)) {}
        target += USART_DR == '+' ? 1 : -1;
        send("ok\n");
    }
}
