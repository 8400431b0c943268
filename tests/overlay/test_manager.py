"""The manager at work: what it keeps, what it traps, and how it is replaced."""

import re

import pytest

from tests.overlay.machines import TREE, Firmware
from tests.tools import ARM, run

FAMILIES = ["m0", "arm9", "rv32"]
TOO_DEEP, IN_INTERRUPT, REENTERED, OTHER_THREAD, NOT_READY = range(101, 106)
MAPPED = (
    "extern volatile unsigned long _ovly_table[][4];\n#define MAPPED (_ovly_table[0][3] << 4 | _ovly_table[1][3])\n"
)


def program(main, a="int a(int x) { return x + 1; }", b="int b(int x) { return x * 2; }"):
    shared = '#include "ovly.h"\nint a(int), b(int), root(int);\n'
    return {"main.c": shared + main, "a.c": shared + a, "b.c": shared + b}


@pytest.mark.parametrize("machine", ["m4f", "arm9", "rv32"])
def test_tail_calls_take_no_frames(tmp_path, machine):
    sources = program(
        "int main(void) { return a(1000) - 7; }",
        "int a(int x) { return x ? b(x - 1) : 7; }",
        "int b(int x) { return a(x); }",
    )
    firmware = Firmware(tmp_path, machine, sources)
    firmware.link(TREE + "DEPTH 1")
    assert firmware.qemu() == (0, "")


def test_running_out_of_frames_is_trapped(tmp_path):
    sources = program(
        "int main(void) { show(a(4)); return 0; }",
        "int a(int x) { return x ? b(x - 1) + 1 : 0; }",
        "int b(int x) { return a(x) + 16; }",
    )
    firmware = Firmware(tmp_path, "m0", sources)
    firmware.link(TREE + "DEPTH 9")
    assert firmware.qemu() == (0, "00000044\n")
    firmware.link(TREE + "DEPTH 8")
    assert firmware.qemu() == (TOO_DEEP, "")


@pytest.mark.parametrize("machine", FAMILIES)
def test_explicit_loads(tmp_path, machine):
    declarations = MAPPED + "extern const struct ovly_segment ovly_segment_A, ovly_segment_B;\n"
    sources = program(
        declarations + "int main(void) { show(MAPPED); show(ovly_load(&ovly_segment_B)); show(MAPPED); return a(0); }",
        declarations + "int a(int x) { show(ovly_load(&ovly_segment_B) << 4 | ovly_load(&ovly_segment_A)); "
        "show(MAPPED); return x; }",
    )
    firmware = Firmware(tmp_path, machine, sources)
    firmware.link()
    assert firmware.qemu() == (0, "00000000\n00000001\n00000001\n00000001\n00000010\n")


def test_a_loader_from_an_archive_reads_memory_that_is_not_mapped(tmp_path):
    loader = """#include "ovly.h"
        extern char spi_image[];
        void ovly_copy(void *run, const void *stored, size_t size) {
            show((unsigned)stored);
            __builtin_memcpy(run, spi_image + ((unsigned)stored - 0x90000000), size);
        }"""
    firmware = Firmware(tmp_path, "m4f", {**program("int main(void) { return b(a(a(1))) - 6; }"), "spi.c": loader})
    run(ARM + "ar", "rcs", "libspi.a", firmware.objects.pop(), cwd=tmp_path)
    firmware.sections += "MEMORY { SPI : ORIGIN = 0x90000000, LENGTH = 1M } spi_image = 0x300000;"
    firmware.link(TREE.replace("FLASH", "SPI"), "libspi.a", "-Wl,--gc-sections")
    run(ARM + "objcopy", "-Obinary", "-j.ovly.*", "app.elf", "spi.bin", cwd=tmp_path)
    run(ARM + "objcopy", "-R.ovly.*", "app.elf", cwd=tmp_path)
    assert firmware.qemu("-device", "loader,file=spi.bin,addr=0x300000") == (0, "90000000\n90000008\n")


@pytest.mark.parametrize(("machine", "state"), [("m0", "thumb"), ("arm9", "arm"), ("thumb-v4t", "thumb")])
def test_every_register_and_flag_passes_both_ways(tmp_path, machine, state):
    def function(name, body):
        return f".syntax unified\n.{state}\n.global {name}\n.type {name}, %function\n{name}:\n{body}"

    caller = """push {r4, lr}; movs r0, #1; movs r1, #2; movs r2, #3; movs r3, #4; ldr r4, =b; mov ip, r3; cmp r0, r1
        bl via; bcc 1f; bne 1f
        adds r0, r1; adds r0, r2; adds r0, r3; add r0, ip; 1: pop {r4}; pop {r1}; bx r1; via: bx r4"""
    callee = "bcs 1f; bpl 1f; add ip, ip; lsls r0, #8; lsls r1, #12; lsls r2, #16; lsls r3, #20; cmp r0, r0; 1: bx lr"
    firmware = Firmware(tmp_path, machine, {"main.c": "int a(void); int main(void) { show(a()); return 0; }"})
    firmware.compile({"a.S": function("a", caller), "b.S": function("b", callee)}, "")
    assert firmware.link() == ""
    assert firmware.qemu() == (0, "00432108\n")


PEND = '*(volatile unsigned *)0xE000ED04 = 1 << 28; __asm__ volatile("dsb; isb");'


def test_a_pointer_called_from_an_interrupt_is_trapped(tmp_path):
    main = f"int (*volatile callback)(int) = a; void on_pendsv(void) {{ callback(1); }} int main(void) {{ {PEND} }}"
    firmware = Firmware(tmp_path, "m0", program(main))
    firmware.link()
    assert firmware.qemu() == (IN_INTERRUPT, "")


def test_interrupts_arrive_in_the_middle_of_loads(tmp_path):
    main = f"""volatile int ticks; void on_pendsv(void) {{ ticks++; }}
        void ovly_copy(void *run, const void *stored, size_t size) {{
            for (size_t at = 0; at < size; at++) {{ ((char *)run)[at] = ((const char *)stored)[at]; {PEND} }}
        }}
        int main(void) {{ show(a(b(4))); show(ticks); return 0; }}"""
    firmware = Firmware(tmp_path, "m4f", program(main))
    firmware.link()
    assert firmware.qemu() == (0, "00000009\n00000010\n")


def test_a_risc_v_handler_is_served_unless_a_load_is_under_way(tmp_path):
    main = """int (*volatile callback)(int) = b; volatile int result, is_hasty;
        __attribute__((interrupt, aligned(4))) void on_trap(void) {
            result = callback(21);
            __asm__ volatile("csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0" : : : "t0");
        }
        void ovly_sync(void *run, size_t size) { __asm__ volatile("fence.i"); if (is_hasty) __asm__ volatile("ecall"); }
        int main(void) {
            __asm__ volatile("csrw mtvec, %0" : : "r"(on_trap));
            show(a(1)); show(result); is_hasty = 1; return b(0);
        }"""
    sources = program(main, 'int a(int x) { __asm__ volatile("ecall"); return x + 1; }')
    firmware = Firmware(tmp_path, "rv32", sources, "-O2 -march=rv32imac_zicsr_zifencei")
    firmware.link()
    assert firmware.qemu() == (REENTERED, "00000002\n0000002a\n")


def test_a_second_thread_is_trapped_only_while_the_first_is_inside(tmp_path):
    main = """volatile int thread; uintptr_t ovly_thread(void) { return thread; }
        int root(int x) { thread += x; return b(x); }
        int main(void) { show(a(0)); thread = 5; show(a(0)); return a(1); }"""
    firmware = Firmware(tmp_path, "m4f", program(main, "int a(int x) { return root(x) + 1; }"))
    firmware.link()
    assert firmware.qemu() == (OTHER_THREAD, "00000001\n00000001\n")


def test_a_call_before_data_is_copied_is_trapped(tmp_path):
    firmware = Firmware(tmp_path, "m0", program("int main(void) { return 0; }"), "-O2 -w -DEARLY=a(1)")
    firmware.link()
    assert firmware.qemu() == (NOT_READY, "")


def test_pointers_made_by_clang_in_arm_state(tmp_path):
    """clang points at a static ARM function by its section and offset."""
    a = "int first(int x) { return x; } static int own(int x) { return x + 3; } int (*pointer)(int) = own;"
    firmware = Firmware(
        tmp_path, "arm9", program("extern int (*pointer)(int); int main() { return pointer(b(1)); }", a)
    )
    run(
        "clang-22",
        "--target=armv5te-none-eabi",
        "-O1",
        "-fshort-enums",
        "-xc",
        "-c",
        "-",
        "-o",
        tmp_path / "a.o",
        input=a,
    )
    firmware.link()
    assert "own" in firmware.stubs()
    assert firmware.qemu() == (5, "")


def test_a_debugger_sees_each_load(tmp_path):
    firmware = Firmware(tmp_path, "m4f", program("int main(void) { return a(a(b(20))); }"), "-O1 -g")
    firmware.link()
    qemu = f"{firmware.machine.qemu} -display none -monitor none -serial none -kernel app.elf -S -gdb stdio"
    commands = [f"target remote | {qemu}", "break _ovly_debug_event"]
    commands += ["continue", "print/x (unsigned long[2][4])_ovly_table"] * 2 + ["kill"]
    words = [word for command in commands for word in ("-ex", command)]
    printed = run("gdb-multiarch", "-nx", "-batch", *words, "app.elf", cwd=tmp_path, timeout=30, check=False).stdout
    assert re.findall(r"{0x20100000, 0x8, \w+, 0x(.)}", printed) == ["0", "1", "1", "0"]
