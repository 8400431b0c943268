"""Generated layouts: GNU ld gives the same result from `ldtool script`, and real programs run in them."""

import random
from contextlib import nullcontext

import pytest

from ldtool.api.banks import script
from ldtool.api.link import link
from tests.banks.building import TABLE_SYMBOLS, USUAL, assemble, entry, part
from tests.differential.same import compare, link_arguments
from tests.tools import ARM, RISCV, ROOT, ldtool, run

EXAMPLE = ROOT / "examples" / "banks"


def assert_same(folder, prefix, layout, inputs, sees_inputs):
    ours, theirs = folder / "app.elf", folder / "gnu.elf"
    link([*inputs, *layout, "-o", ours])
    text = script([*layout, *(inputs if sees_inputs else [])])
    (folder / "gnu.lds").write_text(text)
    advised = text.partition("Link with ")[2].partition(" for the same")[0].split()
    run(prefix + "ld", "-T", folder / "gnu.lds", *inputs, *advised, "-o", theirs)
    assert compare(prefix, ours, theirs) == []


FLAGS = {
    **{".rodata": "a", ".text.fast": "ax", ".text.fast.a": "ax", ".code": "ax", ".table": "a", "ab": "a"},
    **{".data": "aw", ".sdata": "aw", ".mine": "aw", ".mine.bss": "aw0", ".init_array": "aw", ".tdata": "awT"},
    **{".bss": "aw0", ".pool": "aw0", ".noinit": "aw0", ".tbss": "awT0", ".stack": "aw0", ".heap": "aw0"},
}


@pytest.mark.parametrize("seed", range(24))
def test_random_bank_files(tmp_path, seed):
    rng = random.Random(seed)
    sees_inputs = seed % 3 > 0
    pages = [rng.choice(["", "", ", page = 0x100", ", page = 24"]) for _ in range(2)]
    segments = ["in ROM", "in RAM, load ROM", "in RAM", "in ROM", "at 0x20080000, load ROM", "at 0x80002", "at 1G"]
    present = rng.sample(list(FLAGS), rng.randint(3, len(FLAGS)))
    listed = rng.sample([name for name in (".text", *FLAGS) if name != ".tbss"], rng.randint(0, 12))
    if not sees_inputs:  # then the names must tell all
        present = [name for name in present if name not in (".mine.bss", ".pool", ".tbss")]
        listed += [name for name in present if name in (".code", ".table", "ab", ".mine") and name not in listed]
    homes = {name: rng.randrange(len(segments)) for name in listed} | ({} if sees_inputs else {".data": 1})
    (tmp_path / "a.cfg").write_text(
        f"MEMORY {{ ROM at 0x1004, len = 1M{pages[0]}; RAM at 0x20000000, len = 1M{pages[1]}; }}\nSEGMENTS {{"
        + "".join(f"s{n} {place};" for n, place in enumerate(segments))
        + "}\nSECTIONS {"
        + "".join(f"{name} in s{home}{rng.choice(['', ', keep'])};" for name, home in homes.items())
        + "}"
    )
    parts = [
        part(name, FLAGS[name], rng.randint(1, 40), 1 << rng.randint(0, 5), f"l{n}") for n, name in enumerate(present)
    ]
    used = [f"l{n}" for n, name in enumerate(present) if rng.random() < 0.8 and "T" not in FLAGS[name]]
    words = ", ".join([*used, TABLE_SYMBOLS, "_sidata, _sdata, _edata, _sbss, _ebss, end, __tls_base, __tdata_source"])
    prefix, flags = rng.choice([(ARM, []), (RISCV, ["-march=rv64i"] if sees_inputs else ["-march=rv32i"])])
    start = rng.choice(["start", "_start"])
    emulation = ["-m", "elf32lriscv"] * (flags == ["-march=rv32i"])
    source = assemble(tmp_path, entry(words, start, True), *parts, prefix=prefix, flags=["-g", *flags])
    layout = [
        "-c",
        tmp_path / "a.cfg",
        f"-d{rng.randint(0, 4)}",
        *rng.choice([[], ["-heap=100", "-heap2=8"]]),
    ]
    assert_same(tmp_path, prefix, layout, [source, *emulation], sees_inputs)


@pytest.mark.parametrize("labels", ["Reset_Handler", "Reset_Handler _start", "_start start"])
def test_a_script_written_without_the_objects_finds_the_entry_point(tmp_path, labels):
    parts = [
        f".thumb\n.section .text.{label}\n.globl {label}\n.thumb_func\n{label}: bx lr\n" for label in labels.split()
    ]
    assert_same(tmp_path, ARM, ["-addr=0x100", "-d1"], [assemble(tmp_path, *parts, flags=["-g"])], sees_inputs=False)


@pytest.mark.parametrize("data, refusal", [(8, ""), (0, "needs a rule of its own")])
def test_a_script_written_without_the_objects_places_orphans_alike_or_refuses(tmp_path, data, refusal):
    (tmp_path / "a.cfg").write_text(USUAL)
    parts = entry(), part(".data", "aw", data), part(".mine", "aw", 5, 8), part(".code", "ax"), part(".table")
    arguments = (
        tmp_path,
        ARM,
        ["-c", tmp_path / "a.cfg", "-d0"],
        [assemble(tmp_path, *parts, part(".pool", "aw0"))],
    )
    assert_same(*arguments, sees_inputs=True)
    with pytest.raises(AssertionError, match=refusal) if refusal else nullcontext():
        assert_same(*arguments, sees_inputs=False)


# QEMU's mps2-an385, with its first bank as ROM.
BOARD = """cpu: cortex-m3
memory:
  - {name: FLASH, kind: rom, origin: 0, length: 1M}
  - {name: RAM, kind: ram, origin: 0x20000000, length: 128K}
  - {name: CCM, kind: ram, origin: 0x21000000, length: 64K}
"""
CLASSIC_BOARD = """cpu: arm7tdmi
memory: [{name: ROM, kind: rom, origin: 0, length: 1M}, {name: RAM, kind: ram, origin: 1M, length: 127M}]
"""
BANKS = (EXAMPLE / "board.cfg").read_text().replace("0x08000000", "0").replace("0x10000000", "0x21000000")

NEWLIB_START = r"""
extern char _sidata[], _sdata[], _edata[], _sbss[], _ebss[], _estack[], __tls_base[];
void __libc_init_array(void), initialise_monitor_handles(void), exit(int);
int main(void);
void Reset_Handler(void) {
    __builtin_memcpy(_sdata, _sidata, _edata - _sdata);
    __builtin_memset(_sbss, 0, _ebss - _sbss);
    initialise_monitor_handles();
    __libc_init_array();
    exit(main());
}
__attribute__((naked)) void __aeabi_read_tp(void) { __asm__("ldr r0, =__tls_base - 8\n bx lr"); }
__attribute__((section(".vectors"), used)) static const void *const vectors[] = {_estack, Reset_Handler};
"""
CPP = r"""
#include <cstdio>
#include <stdexcept>
#include <vector>
static int order;
struct Step { Step(int digit) { order = order * 10 + digit; } ~Step() { std::puts("bye"); } };
Step second(2);
Step first __attribute__((init_priority(200))) (1);
#ifdef THREADS
thread_local
#endif
volatile int given = 7, cleared;
__attribute__((noinline, section("unusual"))) void fail() { throw std::runtime_error("thrown"); }
int main() {
    std::vector<int> numbers(100, 3);
    try { fail(); } catch (const std::exception &e) { std::printf("%s ", e.what()); }
    std::printf("%d %d %d %d\n", order, numbers[99], given, cleared);
}
"""
C = r"""
#include <stdio.h>
#include <stdlib.h>
#ifdef __PICOLIBC__
_Thread_local _Alignas(32) volatile int given = 7;
_Thread_local volatile int cleared;
#else
volatile int given = 7, cleared;
#endif
static int order;
__attribute__((constructor)) static void second(void) { order = order * 10 + 2; }
__attribute__((constructor(200))) static void first(void) { order = order * 10 + 1; }
int main(void) {
    volatile int *numbers = calloc(100, sizeof(int));
    printf("%d %d %d %d\n", order, numbers[99] + 3, given, cleared);
    return 0;
}
"""
M3, M0 = "-mcpu=cortex-m3 -mthumb", "-mcpu=cortex-m0 -mthumb"
PICOLIBC = "--specs=picolibc.specs --oslib=semihost --crt0=semihost -T empty.lds main.c"
RV32, RV64 = "-march=rv32imac -mabi=ilp32", "-march=rv64imac -mabi=lp64 -mcmodel=medany"
TWO_BANKS = f"{M3} -nostdlib -I{ROOT}/examples/common {EXAMPLE}/start.c {EXAMPLE}/main.c"
NEWLIB_CPP = f"{M3} --specs=rdimon.specs -DTHREADS newlib_start.c main.cpp -lstdc++"
MPS2, VERSATILE, VIRT = "arm -M mps2-an385", "arm -M versatilepb", "-M virt -bios none"
BANKS_SAY, CPP_SAYS, C_SAYS = "in_ccm is at 0x21000000\n", "thrown 12 3 7 0\nbye\nbye\n", "12 3 7 0\n"
# How it is built, the board, any bank file's options, QEMU's machine, and what it prints.
PROGRAMS = {
    "two banks, bank file": (TWO_BANKS, "board.yaml", "-c board.cfg", MPS2, BANKS_SAY),
    "two banks, board": (TWO_BANKS, "board.yaml", "", MPS2, BANKS_SAY),
    "C++, bank file": (NEWLIB_CPP, "board.yaml", "-c board.cfg", MPS2, CPP_SAYS),
    "C++, board": (NEWLIB_CPP, "board.yaml", "", MPS2, CPP_SAYS),
    "C++, classic ARM": ("--specs=rdimon.specs main.cpp -lstdc++", "versatilepb", "", VERSATILE, CPP_SAYS),
    "newlib's start-up": (f"{M3} --specs=rdimon.specs main.c", "mps2-an385", "", MPS2, C_SAYS),
    "newlib's start-up, with ROM": (f"{M3} --specs=rdimon.specs main.c", "board.yaml", "", MPS2, C_SAYS),
    "newlib's start-up, classic with ROM": ("--specs=rdimon.specs main.c", "classic.yaml", "", VERSATILE, C_SAYS),
    "nano": (
        f"{M0} --specs=nano.specs --specs=rdimon.specs newlib_start.c main.c",
        "microbit",
        "",
        "arm -M microbit",
        C_SAYS,
    ),
    "picolibc, Cortex-M": (f"{M0} {PICOLIBC}", "microbit", "", "arm -M microbit", C_SAYS),
    "picolibc, classic ARM": (PICOLIBC, "versatilepb", "", VERSATILE, C_SAYS),
    "picolibc, RV32 with ROM": (f"{RV32} {PICOLIBC}", "hifive1", "", "riscv32 -M sifive_e,revb=true", C_SAYS),
    "picolibc, RV64": (f"{RV64} {PICOLIBC}", "riscv64-virt", "", f"riscv64 {VIRT}", C_SAYS),
}


def build(folder, command):
    sources = {"board.yaml": BOARD, "board.cfg": BANKS, "newlib_start.c": NEWLIB_START, "main.cpp": CPP, "main.c": C}
    for name, text in {**sources, "classic.yaml": CLASSIC_BOARD, "empty.lds": ""}.items():
        (folder / name).write_text(text)
    prefix, words = RISCV if "-march=rv" in command else ARM, command.split()
    flags = ["-Os", "-g", "-ffunction-sections", *(word for word in words if not word.endswith((".c", ".cpp")))]
    for position, word in enumerate(words):
        if word.endswith((".c", ".cpp")):
            words[position] = f"{position}.o"
            run(prefix + "gcc", *flags, "-c", word, "-o", words[position], cwd=folder)
    return prefix, link_arguments(prefix, words, folder)


def assert_runs(folder, board, machine, said):
    ldtool("objcopy", "-O", "binary", "app.elf", "app.bin", cwd=folder)
    emulator, *options = machine.split()
    options += ["-display", "none", "-nic", "none", "-semihosting", "-kernel", "app.elf"]
    if machine == VERSATILE:  # QEMU would start it at the ELF file's entry point, not from reset
        options[-2:] = ["-device", "loader,file=app.bin,addr=0,cpu-num=0"]
    options += ["-audiodev", "none,id=sound", "-global", "pl041.audiodev=sound"] * (machine == VERSATILE)
    on_qemu = run("qemu-system-" + emulator, *options, cwd=folder, timeout=30)
    assert said in on_qemu.stdout + on_qemu.stderr
    booted = ldtool("boot", board, "app.bin", "--timeout", "30", cwd=folder)
    assert said in booted.stdout
    assert "warning" not in booted.stderr


@pytest.mark.parametrize("name", PROGRAMS)
def test_real_programs(tmp_path, monkeypatch, name):
    command, board, layout, machine, said = PROGRAMS[name]
    monkeypatch.chdir(tmp_path)
    prefix, inputs = build(tmp_path, command)
    layout = layout.split() or ["--board", board]
    assert link([*inputs, *layout], write=False).findings == []
    assert_same(tmp_path, prefix, layout, inputs, sees_inputs=True)
    if "newlib_start.c" in command or "rdimon" not in command:  # or only the inputs show what must come first
        assert_same(tmp_path, prefix, layout, inputs, sees_inputs=False)
    assert_runs(tmp_path, board, machine, said)


def test_picolibcs_own_script_takes_the_boards_memory(tmp_path):
    _, inputs = build(tmp_path, f"{RV32} {PICOLIBC.replace('-T empty.lds', '')}")
    ldtool("link", *inputs, "--board", "riscv32-virt", "-o", "app.elf", cwd=tmp_path)
    assert_runs(tmp_path, "riscv32-virt", f"riscv32 {VIRT}", C_SAYS)


@pytest.mark.parametrize("layout", ["-c,board.cfg", "--board,board.yaml"])
def test_through_gcc_with_link_time_optimisation(tmp_path, layout):
    build(tmp_path, "main.c")
    folder = ldtool("ld-dir").stdout.strip()
    run(ARM + "gcc", "-B", folder, "-Os", "-flto", *TWO_BANKS.split(), f"-Wl,{layout}", "-o", "app.elf", cwd=tmp_path)
    assert_runs(tmp_path, "board.yaml", MPS2, BANKS_SAY)
