"""Time, idle loops, and each way in which firmware can get stuck."""

import pytest

from ldtool.api.boot import Device, Session, boot
from ldtool.diagnostics import LdtoolError
from tests.emulator.firmware import ARM7, ARM9, F1, M0, M3, M4, M33, RV32, RV64, build, name_of, rom_board

TICK = """volatile uint32_t ticks; void SysTick_Handler(void) { ticks++; }
static void start_tick(void) { REG(0xE000E014) = 24999; REG(0xE000E010) = 7; }
"""
MASKS = '__asm__ volatile("cpsid i\\nisb\\nisb\\nisb\\ncpsie i")'
FAMILIES = [M0, M3, ARM7, ARM9, RV32, RV64]
REGISTER = "registers: [{name: PLL_STATUS, address: 0x40000010}]"


def run(target, source, extra="", **options):
    return boot(rom_board(target, extra), build(target, source), timeout=60, **options)


def message_of(result):
    return "\n".join(finding.render() for finding in result.findings)


@pytest.mark.parametrize("target", FAMILIES, ids=name_of)
def test_ram_holds_junk_and_erased_rom_ones(target):
    source = (
        f'int main(void) {{ show("", REG({target.ram + 0x1000})); show("", REG({target.flash + 0x10000})); return 0; }}'
    )
    assert run(target, source).output == " 0xdededede\n 0xffffffff\n"


@pytest.mark.parametrize("target", FAMILIES, ids=name_of)
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("REG(FLASH + 0x1000) = 1", "in FLASH, which is read-only"),
        ("REG(0x70000124)", "read from 0x70000124"),
        ("((void (*)(void))(RAM + 0x1000 + ((uintptr_t)main & 1)))()", "nothing has written since power-up"),
        ("((void (*)(void))(0x70000000 + ((uintptr_t)main & 1)))()", "jump to 0x70000000"),
    ],
    ids=["ROM", "nowhere", "junk", "wild jump"],
)
def test_faults_are_named_with_their_function(target, code, words):
    source = f"#define FLASH {target.flash}\n#define RAM {target.ram}\nint main(void) {{ {code}; return 0; }}"
    result = run(target, source)
    assert result.status == 125 and words in message_of(result) and " main (0x" in message_of(result)


@pytest.mark.parametrize(
    ("target", "source", "words"),
    [
        (
            M3,
            "void HardFault_Handler(void) { REG(0x70000008); } int main(void) { return REG(0x70000004); }",
            "locked up",
        ),
        (M3, "void HardFault_Handler(void) {} int main(void) { return REG(0x70000004); }", "leads back to it"),
        (M3, 'int main(void) { __asm__("msr msp, %0\\nsvc 0" :: "r"(0x30000000)); }', "0x30000000 is not in RAM"),
        (M3, 'void SVC_Handler(void) { __asm__("bx %0" :: "r"(-15)); } int main(void) { __asm__("svc 0"); }', "frame"),
        (M3, 'int main(void) { REG(0xE000ED08) = 0x8000; __asm__("svc 0"); }', "SVCall's vector, in the table at VTOR"),
        (M3, 'int main(void) { __asm__("bkpt 1"); }', "BKPT ran with no debugger"),
        (M3, "int main(void) { REG(0xE000E100) = 32; REG(0xE000E200) = 32; for (;;) {} }", "IRQ 5 was taken"),
        (M3, TICK + "int main(void) { start_tick(); return REG(0x70000004); }", "parked in Default_Handler"),
        (RV32, 'int main(void) { __asm__("csrw mtvec, zero\\nunimp"); }', "mtvec was never set"),
        (RV32, 'int main(void) { __asm__("csrw mtvec, %0\\nunimp" :: "r"(0x70000000)); }', "cannot run"),
        (
            RV32,
            '__attribute__((interrupt, aligned(4))) void on_trap(void) { print(""); }'
            'int main(void) { __asm__("li sp, 0\\nunimp"); }',
            "again",
        ),
        (RV64, 'volatile float x; int main(void) { __asm__("csrw mstatus, zero"); return x; }', "FPU was off"),
        (ARM9, 'int main(void) { __asm__("svc 1"); }', "SWI was taken, and the core parked"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_core_that_can_go_no_further_ends_the_run(target, source, words):
    result = run(target, source)
    assert result.status == 125 and words in message_of(result)


def test_classic_arm_with_no_vector_table():
    result = boot(rom_board(ARM9), bytes.fromhex("0000a0e1" * 8 + "f000f0e7"))
    assert "at 0x00000020" in message_of(result) and "holds no jump to a handler" in message_of(result)


def test_a_fault_handler_that_blinks_for_ever_is_a_finding_at_the_time_limit():
    source = """void HardFault_Handler(void) { for (volatile unsigned n = 0;; n++) {} }
        int main(void) { return REG(0x70000004); }"""
    result = run(M3, source, run_for=0.1)
    assert result.status == 125 and "0x70000004" in message_of(result)


def test_a_fault_that_the_firmware_deals_with_is_no_finding():
    result = run(M3, "void HardFault_Handler(void) { finish(9); } int main(void) { return REG(0x70000004); }")
    assert (result.status, result.findings) == (9, ())


@pytest.mark.parametrize(
    ("target", "code", "status", "words"),
    [
        (ARM9, '__asm__ volatile("mcr p15, 0, %0, c1, c0, 0" :: "r"(0x79))', 1, "turns on the MMU"),
        (RV64, '__asm__ volatile("csrw satp, %0" :: "r"(8ul << 60))', 1, "turns on the MMU"),
        (M33, "REG(0xE000EDD0) = 1", 1, "TrustZone"),
        (M4, "REG(0xE000ED94) = 5", 0, "uses the MPU"),
        (RV32, '__asm__ volatile("csrw pmpcfg0, %0" :: "r"(0x99))', 0, "PMP"),
    ],
    ids=["ARM MMU", "RISC-V MMU", "SAU", "MPU", "PMP"],
)
def test_what_is_not_modelled_is_said(target, code, status, words):
    result = run(target, f'int main(void) {{ {code}; __asm__ volatile("nop"); print(""); return 0; }}')
    assert result.status == status and words in message_of(result)


@pytest.mark.parametrize(
    "idle", ['__asm__ volatile("wfi")', '__asm__ volatile("wfe")', "", "REG(0xE000ED04) = 1 << 28", MASKS], ids=str
)
def test_idle_time_is_skipped_and_no_tick_is_lost(idle):
    source = TICK + f"void PendSV_Handler(void) {{}} int main(void) {{ start_tick(); for (;;) {idle}; }}"
    with Session(rom_board(M3), build(M3, source)) as session:
        engine, blocks = session.machine.engine, []
        inspect = engine.inspect
        engine.inspect = lambda start, size: [*inspect(start, size), (start, blocks.append)]
        result = session.run(run_for=0.5005)
        assert (result.status, result.reason, session.read_int("ticks")) == (0, "time", 500)
        assert result.seconds == pytest.approx(0.5005, abs=1e-6)
        assert 500 < len(blocks) < result.cycles / 3 / 50


@pytest.mark.parametrize("counter", ["volatile uint32_t", "volatile float", "float"])
def test_a_loop_that_counts_is_not_idle(counter):
    source = f'int main(void) {{ for ({counter} n = 0; n < 100000; n++) __asm__ volatile(""); return 6; }}'
    assert run(M4, source).status == 6


def test_runs_are_repeatable():
    first, second = (boot("mps2-an386", build(M4, "threads.c")) for _ in range(2))
    assert first == second and first.cycles > 100000


@pytest.mark.parametrize(
    "delay",
    [
        "REG(0xE0001000) = 1; while (REG(0xE0001004) < 250000000) {}",
        "REG(0xE000E014) = 2499999; REG(0xE000E010) = 5;"
        "for (int i = 0; i < 100; i++) while (!(REG(0xE000E010) >> 16)) {}",
        "while (semihost(0x10, 0) < 1000) {}",
    ],
    ids=["DWT", "COUNTFLAG", "SYS_CLOCK"],
)
def test_a_delay_that_watches_a_timer_is_hurried_and_lasts_as_long_as_it_should(delay):
    assert 10 <= run(M3, f"int main(void) {{ {delay} return 0; }}").seconds < 10.2


@pytest.mark.parametrize("tick", ["", "start_tick(); REG(0xE000E014) = 2499999;"], ids=["alone", "under a tick"])
def test_an_endless_poll_is_reported_with_register_and_function(tick):
    source = (
        TICK
        + f"""__attribute__((noipa)) void wait_for_pll(void) {{ while (!(REG(0x40000010) & 2)) {{}} }}
        int main(void) {{ {tick} wait_for_pll(); }}"""
    )
    result = run(M3, source, REGISTER)
    assert (
        result.status == 125
        and "PLL_STATUS (0x40000010)" in message_of(result)
        and "wait_for_pll" in message_of(result)
    )


def test_a_poll_that_a_handler_can_end_is_not_endless():
    source = """volatile int is_over; void SysTick_Handler(void) { static int ticks; is_over = ++ticks == 300; }
        int main(void) { REG(0xE000E014) = 2499999; REG(0xE000E010) = 7;
        while (!(REG(0x40000010) & 2) && !is_over) {} return 8; }"""
    assert run(M3, source, REGISTER).status == 8


def test_a_loop_of_system_calls_is_not_a_parked_handler():
    source = 'void SVC_Handler(void) { __asm__("isb\\nisb\\nisb"); } int main(void) { for (;;) __asm__("svc 0"); }'
    assert run(M3, source).reason == "rest"


@pytest.mark.parametrize("wait", ["", '__asm__ volatile("wfi");'], ids=["spinning", "asleep"])
@pytest.mark.parametrize(("condition", "reason"), [("!is_ready", "rest"), ("1", "fault")])
def test_a_scheduler_that_waits_in_its_handler_is_not_parked(wait, condition, reason):
    source = f"""volatile int is_ready; void PendSV_Handler(void) {{ while ({condition}) {{ {wait} }} }}
        int main(void) {{ REG(0xE000ED04) = 1 << 28; for (;;) {{}} }}"""
    assert run(M3, source).reason == reason


SYSTEM_CALLS = [
    (M3, "void SVC_Handler(void)", "svc 0"),
    (RV32, "__attribute__((aligned(4))) void on_trap(void)", "ecall"),
    (RV64, "__attribute__((aligned(4))) void on_trap(void)", "ecall"),
]


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize(("target", "handler", "call"), SYSTEM_CALLS, ids=["M3", "RV32", "RV64"])
@pytest.mark.parametrize(
    ("body", "status", "check"),
    [
        ("for (;;) tohost = 1;", 0, ""),
        ("tohost = 1; for (;;) {}", 0, ""),
        ('tohost = 1; for (;;) __asm__ volatile("wfi");', 0, ""),
        ("volatile int own = 1; for (;;) {}", 125, "parked-handler"),
    ],
    ids=["keeps writing", "writes once", "writes and sleeps", "only its stack"],
)
def test_a_system_call_that_leaves_a_result_for_a_host_is_not_parked(
    target, handler, call, body, status, check, thorough
):
    source = f"""volatile int tohost; {handler} {{ {body} }}
        int main(void) {{ tohost = 2; __asm__ volatile("{call}"); }}"""
    result = run(target, source, thorough=thorough)
    assert (result.status, [finding.name for finding in result.findings]) == (status, [check])


def test_an_interrupt_is_parked_whatever_its_handler_wrote():
    source = """volatile int seen; void SysTick_Handler(void) { seen = 1; for (;;) {} }
        int main(void) { REG(0xE000E014) = 999; REG(0xE000E010) = 7; for (;;) {} }"""
    assert run(M3, source).findings[0].name == "parked-handler"


def test_a_poll_with_a_time_out_is_not_endless():
    source = (
        TICK
        + """int main(void) { start_tick(); REG(0xE000E014) = 2499999;
        while (!(REG(0x40000010) & 2) && ticks < 150) {} return 8; }"""
    )
    assert run(M3, source, REGISTER).status == 8


def test_a_python_device_is_not_taken_to_be_steady():
    class Slow(Device):
        reads = 0

        def read(self, offset):
            self.reads += 1
            return self.reads > 20000

    with Session(rom_board(M3), build(M3, "int main(void) { while (!REG(0x40000000)) {} return 5; }")) as session:
        session.add_device(Slow(), 0x40000000)
        assert session.run().status == 5


def test_a_reset_keeps_ram_and_resets_the_rest():
    source = """int main(void) {
        if (REG(0x20002000) == 77) return REG(0xE000E014) + REG(0x40021004) + 10;
        REG(0x20002000) = 77, REG(0xE000E014) = 5, REG(0x40021004) = 1, REG(0xE000ED0C) = 0x05FA0004;
        for (;;) {} }"""
    assert boot("stm32f103", build(F1, source)).status == 10


def test_a_session_reads_and_writes_symbols():
    source = 'volatile short level = -2; int main(void) { print("up"); while (level < 0) {} return level; }'
    with Session(rom_board(M3), build(M3, source).read_bytes()) as session:
        assert session.run(expect="up").output == "up"
        assert session.run().reason == "rest"
        assert session.read_int("level", signed=True) == -2
        session.write("level", 12)
        assert session.run().status == session.run().status == 12
        with pytest.raises(LdtoolError, match="did you mean level"):
            session.read("levle")
    with pytest.raises(LdtoolError, match="closed"):
        session.run()
