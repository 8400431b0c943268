"""The sound files that the fuzzer starts from, all built from this project's sources."""

import shutil
from pathlib import Path

from tests.tools import ARM, RISCV, ROOT, run

EXAMPLES = ROOT / "examples"
_PROGRAMS = Path(__file__).with_name("programs")
_COMMON = f"-Os -g -ffreestanding -ffunction-sections -fdata-sections -fcommon -I{EXAMPLES}/common"
_COMMON += f" -ffile-prefix-map={ROOT}=. -gno-record-gcc-switches"
# The tools' prefix, the compiler's options, the start-up code and a board.
MACHINES = {
    "m3": (ARM, "-mcpu=cortex-m3 -mthumb -funwind-tables", "common/cortex_m_start.c", "stm32f103"),
    "arm9": (ARM, "-mcpu=arm926ej-s -fpie -gz=zlib", "common/cortex_m_start.c", "versatilepb"),
    "a8": (ARM, "-mcpu=cortex-a8 -mthumb -fpic -gz=zlib-gnu", "common/cortex_m_start.c", "versatilepb"),
    "m33": (ARM, "-mcpu=cortex-m33 -mcmse -mfloat-abi=hard", "common/cortex_m_start.c", "mps2-an386"),
    "rv32": (RISCV, "-march=rv32imac -mabi=ilp32 -fasynchronous-unwind-tables", None, "riscv32-virt"),
    "rv64": (RISCV, "-march=rv64gc -mabi=lp64d -fpie -fasynchronous-unwind-tables -gz=zlib", None, "riscv64-virt"),
}
_RISCV_START = """.section .vectors,"ax"
.global Reset_Handler
Reset_Handler: .option push; .option norelax; la gp, __global_pointer$; .option pop
la sp, stack_top; call main; .balign 16
1: wfi; j 1b
"""
_ORIGINS = {"m3": (0x08000000, 0x20000000), "rv32": (0x80000000, 0x80040000), "rv64": (0x80000000, 0x80040000)}
_SCRIPT = """ENTRY(Reset_Handler)
MEMORY {{ FLASH (rx) : ORIGIN = {:#x}, LENGTH = 128K  RAM (rwx) : ORIGIN = {:#x}, LENGTH = 20K }}
INCLUDE sections.lds
SECTIONS {{ .ramfunc : {{ *(.ramfunc) }} > RAM AT> FLASH .gnu.sgstubs : {{ . = ALIGN(32); *(.gnu.sgstubs*) }} > FLASH }}
PROVIDE(__global_pointer$ = data_start + 0x800);
"""
IMAGES = {"ihex": "app.hex", "srec": "app.srec", "verilog": "app.vh", "uf2": "app.uf2", "binary": "app.bin"}
OVERLAY_OBJECTS = " ".join(["m3-start.o", "m3-library.o", *(f"mod{number}.o" for number in range(1, 8))])


def objects_of(machine):
    return f"{machine}-start.o {machine}-extra.o {machine}-library.o"


def build_samples(folder, ldtool):
    """`ldtool` runs one command line in `folder`."""

    def compile_for(machine, source, output):
        prefix, flags, _, _ = MACHINES[machine]
        options = [*_COMMON.split(), *flags.split(), f"-fdebug-prefix-map={folder}=."]
        run(prefix + "gcc", *options, "-c", source, "-o", output, cwd=folder)

    shutil.copy(EXAMPLES / "common/sections.lds", folder)
    shutil.copy(EXAMPLES / "overlays/board.lds", folder / "overlays.lds")
    shutil.copy(EXAMPLES / "overlays/plan.ovl", folder)
    shutil.copy(EXAMPLES / "banks/board.cfg", folder)
    shutil.copy(EXAMPLES / "hello/board.yaml", folder)
    (folder / "start.s").write_text(_RISCV_START)
    for machine, (_, _, start, _) in MACHINES.items():
        compile_for(machine, EXAMPLES / start if start else "start.s", f"{machine}-start.o")
        compile_for(machine, _PROGRAMS / "extra.cc", f"{machine}-extra.o")
        compile_for(machine, _PROGRAMS / "library.c", f"{machine}-library.o")
        (folder / f"{machine}.lds").write_text(_SCRIPT.format(*_ORIGINS.get(machine, (0, 0x100000))))
        ldtool(f"link -T {machine}.lds {objects_of(machine)} -q -o {machine}.elf")
        astray = "--defsym from_library=Reset_Handler+0x8000"  # so that a boot has a fault to explain
        ldtool(f"link -T {machine}.lds {objects_of(machine)} {astray} -o {machine}-astray.elf")
    ldtool(f"link -pie --no-dynamic-linker -T arm9.lds {objects_of('arm9')} -o arm9-pie.elf")
    for number in range(1, 8):
        compile_for("m3", EXAMPLES / f"overlays/mod{number}.c", f"mod{number}.o")
    ldtool(f"link -T overlays.lds {OVERLAY_OBJECTS} --overlays plan.ovl -o m3-overlays.elf")
    shutil.copy(folder / "m3-library.o", folder / "a-member-with-a-long-name.o")
    members = ["m3-extra.o", "a-member-with-a-long-name.o"]
    run(ARM + "ar", "rcsD", "plain.a", *members, cwd=folder)
    run(ARM + "ar", "rcsDT", "thin.a", *members, cwd=folder)
    run(ARM + "ar", "rcsDT", "nested.a", "plain.a", cwd=folder)
    for name, path in IMAGES.items():
        ldtool(f"objcopy -O {name} m3.elf {path}")
