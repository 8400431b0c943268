"""One test for each trap of the engine that ldtool works around. Each would give a wrong result or a hang without."""

import pytest

from ldtool.api.boot import Device, Session, boot
from ldtool.emulator import engine, native
from ldtool.emulator.cores import arm_registers, riscv
from tests.emulator.firmware import ARM7, ARM9, M0, M3, M4, M33, RV32, RV64, build, name_of, rom_board

RETURN_CONSTANT = """
static int run(volatile uint16_t *write_at, uintptr_t run_at, int value) {
    write_at[0] = 0x2000 | value, write_at[1] = 0x4770;  /* movs r0, #value; bx lr */
    __asm__ volatile("dsb\\nisb");
    return ((int (*)(void))(run_at | 1))();
}
"""
CONDITIONAL_ACCESSES = """
int main(void) {
    int count = 0;
    for (uintptr_t page = 0x20000400; page < 0x20003000; page += 0x400)
        __asm__ volatile("cmp %1, %1\\nitt eq\\nstreq %1, [%1]\\nldreq r3, [%1]\\ncmp %1, #0\\nb 1f\\n1: add.w %0, #1"
                         : "+r"(count) : "r"(page) : "r3", "cc", "memory");
    return count;
}
"""


def status_of(target, source, extra=""):
    result = boot(rom_board(target, extra), build(target, source), timeout=30)
    assert result.reason == "exit", result.findings
    return result.status


def fault_of(target, source):
    result = boot(rom_board(target), build(target, source), timeout=30)
    assert result.status == 125
    return result.findings[0].render()


def test_our_numbers_are_the_engines():
    from unicorn import arm_const, riscv_const, unicorn_const

    for module, theirs, prefix in ((arm_registers, arm_const, "UC_ARM_REG_"), (riscv, riscv_const, "UC_RISCV_REG_")):
        names = [name for name in vars(module) if hasattr(theirs, prefix + name)]
        assert len(names) > 10
        assert [getattr(module, name) for name in names] == [getattr(theirs, prefix + name) for name in names]
    names = [name for name in vars(native) if name.startswith(("HOOK", "CTL", "ERR", "ARCH", "MODE", "TLB"))]
    assert len(names) > 20
    assert [getattr(native, name) for name in names] == [getattr(unicorn_const, "UC_" + name) for name in names]


def test_a_page_fill_inside_an_it_block_does_not_leak_its_condition():
    assert status_of(M3, CONDITIONAL_ACCESSES) == 11


def test_an_access_hook_inside_an_it_block_does_not_leak_its_condition_and_can_be_removed():
    with Session(rom_board(M3), build(M3, CONDITIONAL_ACCESSES)) as session:
        seen = []
        remove = session.machine.engine.hook_accesses(lambda *access: seen.append(access), True, True)
        assert session.run().status == 11
        assert (engine.WRITE, 0x20000800, 4, 0x20000800) in seen
        remove()
        seen.clear()
        session.reset()
        assert (session.run().status, seen) == (11, [])


def test_ram_is_not_executable_until_code_runs_from_it():
    with Session(rom_board(M3), build(M3, "int main(void) { return 0; }")) as session:
        translate = session.machine.bus.translate
        assert not translate(0x20000000, engine.WRITE)[1] & engine.CAN_RUN
        translate(0x20000000, engine.FETCH)
        assert translate(0x20000000, engine.WRITE)[1] & engine.CAN_RUN


@pytest.mark.parametrize(
    ("write_at", "run_at"),
    [(0x20001000, 0x20001000), (0x30001000, 0x20001000), (0x20001000, 0x30001000), (0x10000010, 0x10000010)],
    ids=["in place", "written through a mirror", "run through a mirror", "in part of a page"],
)
def test_rewritten_code_is_never_stale(write_at, run_at):
    extra = """  - {name: ALIAS, kind: mirror, origin: 0x30000000, of: RAM}
  - {name: TINY, kind: ram, origin: 0x10000000, length: 100}"""
    main = f"""int main(void) {{
        int n = 0; for (int i = 1; i < 5; i++) n += run((void *){write_at}, {run_at}, i); return n; }}"""
    assert status_of(M3, RETURN_CONSTANT + main, extra) == 10


def test_code_written_by_the_host_is_never_stale():
    source = '__attribute__((noipa)) int value(void) { return 1; } int main(void) { print("go"); return value(); }'
    with Session(rom_board(M3), build(M3, source)) as session:
        assert session.run().status == 1
        session.write("value", bytes([9, 0x20]))
        session.reset()
        assert session.run().status == 9


@pytest.mark.parametrize("target", [M3, RV32], ids=name_of)
def test_a_bank_ends_exactly_where_it_says(target):
    board = rom_board(target, "  - {name: TINY, kind: ram, origin: 0x10000000, length: 100}")
    source = 'int main(void) { REG(0x10000060) = 5; show("", REG(0x10000060)); return REG(0x10000064); }'
    result = boot(board, build(target, source))
    assert result.output == " 0x00000005\n"
    assert "read from 0x10000064" in result.findings[0].message


def test_more_pages_than_the_tlb_or_the_device_window_holds():
    extra = """  - {name: BIG, kind: ram, origin: 0x60000000, length: 2M}
devices: [{name: WIDE, type: storage, origin: 0x70000000, length: 17M}]"""
    source = """int main(void) {
        for (int pass = 0; pass < 30; pass++)
            for (uint32_t at = 0; at < 2 << 20; at += 1024) REG(0x60000000 + at) = at;
        for (uint32_t at = 0; at < 17 << 20; at += 1024) REG(0x70000000 + at) = at;
        for (uint32_t at = 0; at < 17 << 20; at += 99 * 1024) if (REG(0x70000000 + at) != at) return 1;
        return REG(0x60100400) != 0x100400;
    }"""
    assert status_of(M3, source, extra) == 0


def test_code_at_address_zero_runs():
    assert status_of(ARM9, "int main(void) { return 3; }") == 3


class Doorbell(Device):
    rings = 0

    def write(self, offset, value):
        self.rings += 1
        self.interrupt(value)
        if value == 99:
            raise ZeroDivisionError


def test_a_device_that_interrupts_is_written_once():
    source = """void IRQ_Handler(void) { REG(0x40000000) = 0; }
        int main(void) { REG(0xE000E100) = 1; REG(0x40000000) = 1; __asm__ volatile("isb"); return 0; }"""
    with Session(rom_board(M3), build(M3, source)) as session:
        bell = session.add_device(Doorbell(), 0x40000000, irq=0)
        assert (session.run().status, bell.rings) == (0, 2)


def test_an_exception_in_a_device_is_not_swallowed():
    with Session(rom_board(M3), build(M3, "int main(void) { REG(0x40000000) = 99; return 0; }")) as session:
        session.add_device(Doorbell(), 0x40000000)
        with pytest.raises(ZeroDivisionError):
            session.run()


@pytest.mark.parametrize("target", [M0, M3, ARM9, RV32], ids=name_of)
def test_the_clock_counts_blocks_exactly_however_the_run_is_sliced(target):
    source = 'int main(void) { for (int i = 0; i < %d; i++) __asm__ volatile("" :: "r"(i)); return 0; }'
    short, long = (boot(rom_board(target), build(target, source % count)).cycles for count in (1000, 501000))
    assert long - short == 3 * 500000


def test_hints_are_not_undefined():
    assert status_of(M3, 'int main(void) { __asm__ volatile("sev\\nwfe\\nyield\\nwfe.w\\nyield.w"); return 4; }') == 4


@pytest.mark.parametrize("encoding", ["0xb100, 0xbf00, 0xbf00", "0xbf08, 0xbf00"], ids=["cbz", "it"])
def test_cortex_m0_lacks_what_armv7_added(encoding):
    message = fault_of(M0, f'int main(void) {{ __asm__ volatile(".inst.n {encoding}"); return 0; }}')
    assert f"illegal instruction {encoding[:6]} for cortex-m0" in message


def test_cortex_m0_faults_on_an_unaligned_access():
    source = 'int main(void) { __asm__ volatile("str %0, [%0, #4]" :: "l"(0x20000101)); return 0; }'
    assert "unaligned write to 0x20000105" in fault_of(M0, source)


def test_unaligned_accesses_trap_only_while_ccr_asks():
    source = """static __attribute__((noipa)) uint32_t get(uintptr_t at) { return REG(at); }
        int main(void) { REG(0xE000ED14) |= 8; __asm__ volatile("isb"); REG(0xE000ED14) &= ~8; __asm__ volatile("isb");
        get(0x20000101); REG(0xE000ED14) |= 8; __asm__ volatile("isb"); return get(0x20000102); }"""
    assert "unaligned read from 0x20000102" in fault_of(M3, source)


def test_the_fpu_is_off_until_cpacr_turns_it_on():
    source = 'volatile float x = 2; int main(void) { REG(0xE000ED88) = 0; __asm__ volatile("isb"); return x * x; }'
    assert "FPU was off in CPACR" in fault_of(M4, source)


def test_cortex_m3_has_no_fpu():
    assert "has no FPU" in fault_of(M3, 'int main(void) { __asm__ volatile(".inst.w 0xee300a00"); return 0; }')


def test_the_stack_limit_of_cortex_m33():
    source = 'int main(void) { __asm__ volatile("mov r0, sp\\nmsr msplim, r0\\nsub sp, #64" ::: "r0"); return 0; }'
    assert "past its limit" in fault_of(M33, source)


def test_an_unprivileged_thread_stays_masked():
    source = """volatile int ticks; void SysTick_Handler(void) { ticks++; }
        int main(void) { REG(0xE000E014) = 99; REG(0xE000E010) = 7;
        __asm__ volatile("cpsid i\\nmsr control, %0\\nisb" :: "r"(1)); ticks = 0;
        for (volatile int i = 0; i < 1000; i++) {} return ticks; }"""
    assert status_of(M3, source) == 0


def test_arm7_is_armv4t():
    source = '__attribute__((target("arm"))) int main(void) { __asm__ volatile(".inst 0xe16f0f10"); return 0; }'
    assert "illegal instruction 0xe16f0f10 for arm7tdmi" in fault_of(ARM7, source)


@pytest.mark.parametrize("target", [RV32, RV64], ids=name_of)
@pytest.mark.parametrize("counter", ["mcycle", "minstret", "cycle", "time"])
def test_riscv_counters_are_simulated(target, counter):
    source = f"""static long now(void) {{
        long value; __asm__ volatile("csrr %0, {counter}" : "=r"(value)); return value; }}
        int main(void) {{ __asm__ volatile("csrw 0x320, zero"); long began = now();
        for (int i = 0; i < 1000; i++) __asm__ volatile("");
        return (now() - began) / 100; }}"""
    assert status_of(target, source) in (29, 30)


@pytest.mark.parametrize(("cpu", "encoding"), [("rv32iac", "mul a0, a0, a0"), ("rv32imc", "amoor.w zero, zero, (sp)")])
def test_riscv_cores_lack_what_their_name_lacks(cpu, encoding):
    elf = build(RV32, f'int main(void) {{ __asm__ volatile("{encoding}"); return 0; }}')
    assert "illegal instruction" in boot(rom_board(RV32._replace(cpu=cpu)), elf).findings[0].message
