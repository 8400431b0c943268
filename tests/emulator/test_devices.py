"""The devices that QEMU has no match for."""

import pytest

from ldtool.api.boot import boot
from tests.emulator.firmware import F1, F4, M3, RV32, S3C, build, rom_board

HIFIVE = RV32._replace(flash=0x20010000, ram=0x80000000, board="hifive1")
UNLOCK = """#define FLASH(offset) REG(%s + offset)
static void unlock(void) { FLASH(4) = 0x45670123; FLASH(4) = 0xCDEF89AB; }
"""


def shown(board, target, source, **options):
    result = boot(board, build(target, source), timeout=30, **options)
    assert (result.status, result.findings) == (0, ())
    return [int(word, 16) for word in result.output.split()]


def test_declared_registers():
    registers = """registers:
  - {name: A, address: 0x40000000, reset: 0x100, read_only: 0x100, self_clearing: 0x8, follows: {1: 0, 5..4: B.1..0}}
  - {name: B, address: 0x40000004, follows: {7: not 0}}"""
    source = """int main(void) { show("", REG(0x40000000)); show("", REG(0x40000004));
        REG(0x40000000) = 9; *(volatile char *)0x40000004 = 3; show("", REG(0x40000000)); show("", REG(0x40000004));
        REG(0x42000080) = 0; show("", REG(0x40000004)); return 0; }"""
    assert shown(rom_board(M3, registers), M3, source) == [0x100, 0x80, 0x133, 3, 0x82]


@pytest.mark.parametrize(
    ("target", "rcc", "setup", "megahertz"),
    [
        (F1, 0x40021000, "CFGR(4) = 7 << 18 | 1 << 16 | 4 << 8 | 2; while ((CFGR(4) & 12) != 8) {}", 72),
        (
            F4,
            0x40023800,
            "CFGR(4) = 1 << 22 | 336 << 6 | 8; CFGR(8) = 5 << 10 | 2; while ((CFGR(8) & 12) != 8) {}",
            168,
        ),
        (F4, 0x40023800, "CFGR(4) = 1 << 22 | 336 << 6 | 25; CFGR(8) = 2;", 168),
    ],
    ids=["F1", "F4", "F4 with a 25 MHz crystal"],
)
def test_the_pll_locks_and_sets_the_pace(target, rcc, setup, megahertz):
    source = f"""#define CFGR(offset) REG({rcc} + offset)
        int main(void) {{ CFGR(0) |= 0x01010000; while ((CFGR(0) & 0x02020000) != 0x02020000) {{}} {setup}
        REG(0xE000E014) = {megahertz} * 10000 - 1; REG(0xE000E010) = 5;
        while (!(REG(0xE000E010) >> 16)) {{}} return 0; }}"""
    assert boot(target.board, build(target, source)).seconds == pytest.approx(0.01, rel=0.01)


def test_stm32_timer_and_usart_interrupts():
    source = """volatile int ticks, key;
        void IRQ_Handler(void) { if (REG(0x40000010) & 1) REG(0x40000010) = 0, ticks++; else key = REG(0x40004404); }
        int main(void) { REG(0xE000E100) = 1 << 28; REG(0xE000E104) = 1 << 6; REG(0x4000440C) = 0x202C;
        REG(0x40000028) = 7999; REG(0x4000002C) = 99; REG(0x4000000C) = 1; REG(0x40000000) = 1;
        while (ticks < 5) __asm__ volatile("wfi");
        while (REG(0x40000024) < 50) {}
        return key; }"""
    result = boot("stm32f103", build(F1, source), input="k")
    assert (result.status, result.seconds) == (ord("k"), pytest.approx(0.55, rel=0.005))


def test_stm32_timer_compares_beyond_16_bits():
    source = """void IRQ_Handler(void) { finish(REG(0x40000010)); }
        int main(void) { REG(0xE000E100) = 1 << 28; REG(0x40000028) = 15; REG(0x40000038) = 2000000;
        REG(0x4000000C) = 4; REG(0x40000000) = 1; for (;;) __asm__ volatile("wfi"); }"""
    result = boot("stm32f407", build(F4, source))
    assert (result.status, result.seconds) == (4, pytest.approx(2, rel=0.001))


def test_stm32f1_flash():
    source = """#define HALF(at) (*(volatile uint16_t *)(at))
        int main(void) { FLASH(16) = 1; show("", FLASH(16)); unlock(); FLASH(16) = 1;
        HALF(0x08008000) = 0x2005; HALF(0x08008002) = 0x4770; HALF(0x08008400) = 7;
        show("", ((int (*)(void))0x08008001)());
        HALF(0x08008000) = 0x2001; show("", FLASH(12)); show("", HALF(0x00008000));
        FLASH(16) = 2; FLASH(20) = 0x08008010; FLASH(16) = 0x42; show("", HALF(0x08008000)); show("", HALF(0x08008400));
        FLASH(16) = 1; HALF(0x08008000) = 0x2006; HALF(0x08008002) = 0x4770; show("", ((int (*)(void))0x08008001)());
        return 0; }"""
    assert shown("stm32f103", F1, UNLOCK % 0x40022000 + source) == [0x80, 5, 0x24, 0x2005, 0xFFFF, 7, 6]


def test_stm32f4_flash():
    source = """int main(void) { unlock(); FLASH(16) = 0x201;
        REG(0x0801FFFC) = 1; REG(0x08020000) = 0xFF0F; REG(0x08020000) = 0x0FFF; REG(0x0803FFFC) = 2;
        REG(0x08040000) = 3;
        show("", REG(0x08020000)); *(volatile char *)0x08050000 = 0; show("", FLASH(12));
        FLASH(16) = 0x10202 | 5 << 3;
        show("", REG(0x0801FFFC)); show("", REG(0x08020000) & REG(0x0803FFFC));
        show("", REG(0x08040000)); return 0; }"""
    assert shown("stm32f407", F4, UNLOCK % 0x40023C00 + source) == [0x0F0F, 0x40, 1, 0xFFFFFFFF, 3]


def test_locked_flash_cannot_be_written():
    result = boot("stm32f407", build(F4, "int main(void) { REG(0x08020000) = 0; return 0; }"))
    assert result.status == 125 and "write to 0x08020000, in FLASH, which is read-only" in result.findings[0].message


def test_a_device_with_no_model_draws_one_warning():
    result = boot("stm32f407", build(F4, "int main(void) { REG(0x40026010) = 1; REG(0x40026010) = 3; return 0; }"))
    assert result.status == 0 and ["DMA1" in finding.message for finding in result.findings] == [True]


def test_hifive1_uart_through_the_plic_and_its_slow_timer():
    source = """volatile int key;
        __attribute__((interrupt, aligned(4))) void on_trap(void) {
            int source = REG(0x0C200004); key = REG(0x10013004); REG(0x10013000) = key + 1; REG(0x0C200004) = source; }
        int main(void) { REG(0x0C00000C) = 1; REG(0x0C002000) = 8; REG(0x10013010) = 2;
        __asm__ volatile("csrw mie, %0\\ncsrs mstatus, 8" :: "r"(0x800));
        while (key != 'b') __asm__ volatile("wfi");
        while (REG(0x0200BFF8) < 32768) {} return 0; }"""
    result = boot("hifive1", build(HIFIVE, source), input="ab")
    assert (result.output, result.seconds) == ("bc", pytest.approx(1, rel=0.02))


def test_s3c2440_timer_and_uart_interrupts():
    source = """#define INTC(offset) REG(0x4A000000 + offset)
        volatile int ticks, key;
        __attribute__((interrupt("IRQ"))) void on_irq(void) {
            if (INTC(0x14) == 14) ticks++; else key = REG(0x50000024), INTC(0x18) = 1;
            INTC(0) = 1 << INTC(0x14); INTC(0x10) = INTC(0x10); }
        int main(void) { REG(0x50000004) = 5; INTC(8) = ~(1 << 14 | 1 << 28); INTC(0x1C) = ~1;
        REG(0x51000000) = 99 << 8; REG(0x51000004) = 3 << 16; REG(0x5100003C) = 3124;
        REG(0x51000008) = 2 << 20; REG(0x51000008) = 5 << 20;
        __asm__ volatile("msr cpsr_c, #0x5F"); while (ticks < 10) {} return key; }"""
    result = boot("s3c2440-nor", build(S3C, source), input="k")
    assert (result.status, result.seconds) == (ord("k"), pytest.approx(1, rel=0.01))


def test_s3c2440_nand_commands():
    source = """#define BYTE(offset) (*(volatile uint8_t *)(0x4E000000 + offset))
        static void at(int command, int page, int column) {
            BYTE(8) = command; BYTE(12) = column; BYTE(12) = column >> 8; BYTE(12) = page; BYTE(12) = 0; BYTE(12) = 0; }
        static void peek(int page, int column) { at(0, page, column); BYTE(8) = 0x30; show("", BYTE(16)); }
        int main(void) { REG(0x4E000004) = 1; BYTE(8) = 0x90; BYTE(12) = 0; show("", REG(0x4E000010));
        peek(0, 3); peek(0, 2048); at(0x80, 65, 300); BYTE(16) = 0x5A; BYTE(8) = 0x10; peek(65, 300);
        BYTE(8) = 0x60; BYTE(12) = 64; BYTE(12) = 0; BYTE(12) = 0; BYTE(8) = 0xD0; peek(65, 300); return 0; }"""
    assert shown("s3c2440", S3C, source) == [0x9510DAEC, 0xEA, 0xFF, 0x5A, 0xFF]
