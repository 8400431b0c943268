"""What stays resident, and what is refused at link time."""

import pytest

from tests.overlay.machines import TREE, Firmware
from tests.tools import RISCV, run

B = "int b(int x) { return x * 2; }"
MAIN = "int a(int); int main(void) { show(a(3)); return 0; }\n"
CALLS_B = "int b(int); int a(int x) { return b(x) + 1; }"
MIDDLE = "int b(int); volatile int v; __attribute__((noipa)) static void middle(void) { v = b(v); }\n"
HANDLERS = {
    "m0": "void on_pendsv(void)",
    "m4f": "__attribute__((interrupt)) void on_pendsv(void)",
    "arm9": '__attribute__((interrupt("IRQ"))) void on_pendsv(void)',
    "rv32": "__attribute__((interrupt)) void on_pendsv(void)",
}


@pytest.mark.parametrize("machine", HANDLERS)
def test_code_that_an_interrupt_reaches_is_refused_with_the_chain(tmp_path, machine):
    main = f"{MAIN}{MIDDLE}{HANDLERS[machine]} {{ middle(); v++; }}"
    firmware = Firmware(tmp_path, machine, {"main.c": main, "a.c": CALLS_B, "b.c": B}, "-O1 -w")
    assert firmware.refusal().splitlines()[:5] == [
        "error: b is in overlay B, but can be reached from an interrupt vector",
        "  from on_pendsv (main.o)",
        "    calls middle (main.o)",
        "    calls b (b.o)",
        "  plan.ovl:4:1: OVERLAY B",
    ]
    # main shares the handler's section, but is not reached from it.
    assert firmware.link("REGION OVL AT FLASH\nOVERLAY A\n  INCLUDE a.o") == ""
    assert "on_pendsv is in overlay A" in firmware.refusal("REGION OVL AT FLASH\nOVERLAY A\n  INCLUDE main.o")


@pytest.mark.parametrize(
    ("machine", "table"),
    [
        ("arm9", "b reset; b .; b .; b .; b .; nop; b b; b ."),
        ("arm9", "b reset; b .; b .; b .; b .; nop; b fatal; b .; fatal: bl b; b ."),
        ("arm9", "ldr pc, =reset; b .; b .; b .; b .; nop; ldr pc, =b; b ."),
        ("rv32", "la t0, table; ori t1, t0, 1; csrw mtvec, t1; tail a; table: j b"),
    ],
)
def test_handlers_that_never_return_are_found_by_their_vectors(tmp_path, machine, table):
    firmware = Firmware(tmp_path, machine, {"main.c": MAIN, "a.c": CALLS_B, "b.c": B})
    firmware.compile({"table.S": f".global keep\nkeep: {table}"}, "-march=rv32imac_zicsr" * (machine == "rv32"))
    message = firmware.refusal(TREE, "-ukeep")
    assert "b is in overlay B, but can be reached from an interrupt vector" in message
    assert "a is in overlay" not in message


def test_a_loader_that_needs_an_overlay_is_refused(tmp_path):
    main = MAIN + MIDDLE + "void ovly_copy(void) { middle(); }"
    message = Firmware(tmp_path, "m4f", {"main.c": main, "a.c": CALLS_B, "b.c": B}, "-O2").refusal()
    assert "b is in overlay B, but is needed to load overlays\n  from ovly_copy (main.o)\n    calls middle" in message


SWITCHES = [
    ("m0", 'void on_pendsv(void) { __asm__("msr psp, r0"); } void yield(void) {}'),
    ("m0", '__attribute__((naked)) void yield(void) { __asm__("ldr r2, [r1]; mov sp, r2; pop {pc}"); }'),
    ("arm9", '__attribute__((naked)) void yield(void) { __asm__("str sp, [r0]; ldr sp, [r1]; pop {pc}"); }'),
    ("rv32", '__attribute__((naked)) void yield(void) { __asm__("sw sp, (a0); lw sp, (a1); ret"); }'),
]


@pytest.mark.parametrize(("machine", "switch"), SWITCHES)
def test_threads_are_refused_until_they_can_be_told_apart(tmp_path, machine, switch):
    sources = {"main.c": MAIN + switch, "a.c": "void yield(void); int a(int x) { yield(); return x; }", "b.c": B}
    firmware = Firmware(tmp_path, machine, sources)
    assert "(main.o) switches stacks" in firmware.refusal()
    firmware.compile({"thread.c": "unsigned ovly_thread(void) { return 0; }"}, "-O2")
    assert firmware.link() == ""


@pytest.mark.parametrize(("machine", "level"), [("m0", "-O0"), ("m4f", "-O2"), ("arm9", "-O0"), ("rv32", "-O2")])
def test_variable_arrays_and_computed_gotos_are_ordinary_code(tmp_path, machine, level):
    a = """int b(int);
        int a(int x) {
            static void *const places[] = {&&again, &&done};
            int sum = 0;
        again:
            for (int n = 1; n < x; n++) { volatile int array[n * x]; array[0] = b(n); sum += array[0]; }
            goto *places[sum > 10];
        done:
            return sum;
        }"""
    firmware = Firmware(tmp_path, machine, {"main.c": MAIN, "a.c": a, "b.c": B}, level)
    assert firmware.link() == ""
    assert firmware.qemu() == (0, "0000000c\n")


def test_setjmp_through_a_pointer_is_refused(tmp_path):
    a = "#include <setjmp.h>\njmp_buf here; int a(int x) { return setjmp(here) ? 1 : 2; }"
    firmware = Firmware(tmp_path, "m4f", {"main.c": MAIN, "a.c": a, "b.c": B}, "-O2 -mlong-calls")
    assert "a (a.o) calls setjmp through a pointer" in firmware.refusal()


@pytest.mark.parametrize(("machine", "helper"), [("m0", "__gnu_thumb1_case_uqi"), ("rv32", "__riscv_save_0")])
def test_whole_libraries_are_overlaid_but_for_their_special_parts(tmp_path, machine, helper):
    a = """int b(int); volatile double three = 3;
        int a(int x) {
            switch (x) { case 0: b(1); case 1: b(2); case 2: b(5); case 3: x += b(7); case 4: x += b(9); }
            return x + (int)(three * three);
        }"""
    firmware = Firmware(tmp_path, machine, {"main.c": MAIN, "a.c": a, "b.c": B}, "-Os")
    assert firmware.link(TREE + "OVERLAY C\n  INCLUDE libgcc.a libc.a") == ""
    homes = firmware.homes()
    assert (homes[helper], homes["memcpy"]) == (".text", ".text")
    assert homes["__aeabi_dmul" if machine == "m0" else "__muldf3"] == ".ovly.OVL.C"
    assert firmware.qemu() == (0, "0000002c\n")


ASSEMBLY = ".syntax unified\n.thumb\n.global b\n"
FUNCTION = ASSEMBLY + ".type b, %function\nb: "


@pytest.mark.parametrize(
    ("b", "reason"),
    [
        (ASSEMBLY + "b: adds r0, r0; bx lr", "a (a.o) enters b, which is not marked as a function"),
        (
            FUNCTION + 'push {lr}; b.w OUTLINED_FUNCTION_0; .section .text_shared, "ax"; '
            ".type OUTLINED_FUNCTION_0, %function; OUTLINED_FUNCTION_0: b.w b.cold; "
            ".text; .type b.cold, %function; b.cold: adds r0, r0; pop {pc}",
            "OUTLINED_FUNCTION_0 (b.o) enters b.cold, not by an ordinary call",
        ),
        (FUNCTION + "ldr r1, =1f; adds r0, r0; bx lr; 1: .word 0", "b.o:(.text) may keep a pointer into it"),
        (FUNCTION + "adds r0, r0; bx lr; .type table, %object; table: .word 0", "it holds data"),
        (
            FUNCTION + "adr r1, c; adds r0, r0; bx lr; .balign 4; .type c, %function; c: bx lr",
            "it takes the address of c without a relocation",
        ),
        (
            FUNCTION + 'b.w 2f; 1: bx lr; .section .text_cold, "ax"; 2: adds r0, r0; b.w 1b',
            "enters b, not by an ordinary call",
        ),
    ],
)
def test_code_that_no_stub_can_serve_stays_resident(tmp_path, b, reason):
    firmware = Firmware(tmp_path, "m4f", {"main.c": MAIN, "a.c": CALLS_B})
    firmware.compile({"b.S": b}, "")
    warning = firmware.link()
    assert "b.o:(.text) stays resident" in warning
    assert reason in warning
    assert firmware.homes()["b"] == ".text"


def test_a_position_independent_pointer_that_the_assembler_settled(tmp_path):
    a = "static int own(int x) { return x + 1; } void *a(void) { return own; }"
    main = "void *a(void); int b(int); int main(void) { int (*f)(int) = a(); return f(b(2)); }"
    firmware = Firmware(tmp_path, "arm9", {"main.c": main, "a.c": a, "b.c": B}, "-O2 -fPIC")
    assert "it takes the address of own without a relocation" in firmware.link()
    assert firmware.qemu() == (5, "")


def test_exceptions(tmp_path):
    main = """#include <exception>
        int a(int (*)(int)), b(int);
        extern "C" { void *__dso_handle; void _fini() {} }
        int thrower(int x) { if (x) throw x; return 0; }
        int main() {
            std::set_terminate([] { finish(42); });
            try { thrower(b(2)); } catch (int x) { show(x); }
            try { a(thrower); } catch (int x) { show(x); }
        }"""
    sources = {"main.cpp": main, "a.cpp": "int a(int (*f)(int)) { return f(1) + 1; }", "b.cpp": B}
    firmware = Firmware(tmp_path, "m4f", sources)
    assert firmware.link(TREE, "-lstdc++", "-Wl,--gc-sections") == ""
    assert firmware.qemu() == (42, "00000004\n")
    firmware.compile({"b.cpp": "int thrower(int); int b(int x) { return thrower(x) + 1; }"}, "-O2")
    message = firmware.refusal(TREE + "  INCLUDE main.o\n", "-lstdc++")
    assert "main is in overlay B, but catches exceptions" in message
    assert "an exception can be thrown through it" in firmware.refusal(TREE, "-lstdc++")


def test_overlaid_code_has_no_dwarf_unwind_entries(tmp_path):
    sources = {"main.c": MAIN, "a.c": CALLS_B, "b.c": B}
    firmware = Firmware(tmp_path, "rv32", sources, "-O2 -fasynchronous-unwind-tables")
    firmware.link()
    frames = run(RISCV + "readelf", "-wf", "app.elf", cwd=tmp_path).stdout.partition(".debug_frame")[0]
    assert f"pc={firmware.symbols()['main'][0]:08x}.." in frames
    assert "pc=81" not in frames
    assert firmware.qemu() == (0, "00000007\n")
