"""Building the tests' firmware with the GNU tools, and running it under QEMU."""

import signal
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.tools import ARM, RISCV, ROOT, run

COMMON = ROOT / "examples" / "common"
PROGRAMS = Path(__file__).with_name("programs")
_SCRATCH = tempfile.TemporaryDirectory(prefix="ldtool-firmware-")


class Target(NamedTuple):
    cpu: str
    flags: str
    start: str
    flash: int
    ram: int
    board: str = ""  # the built-in board with this memory
    qemu: str = ""

    @property
    def prefix(self):
        return RISCV if self.cpu.startswith("rv") else ARM


def _cortex_m(cpu, flags="", flash=0, board="", qemu=""):
    return Target(cpu, f"-mcpu={cpu} -mthumb {flags}", "cortex_m_start.c", flash, 0x20000000, board, qemu)


def _riscv(cpu, abi, board="", qemu=""):
    flags = f"-march={cpu} -misa-spec=2.2 -mabi={abi} -mcmodel=medany"
    return Target(cpu, flags, "riscv_start.S", 0x80000000, 0x80040000, board, qemu and f"{qemu} -M virt -bios none")


M0 = _cortex_m("cortex-m0", board="microbit", qemu="arm -M microbit")
M3 = _cortex_m("cortex-m3", board="mps2-an385", qemu="arm -M mps2-an385")
M4 = _cortex_m("cortex-m4", "-mfloat-abi=hard", board="mps2-an386", qemu="arm -M mps2-an386")
M7 = _cortex_m("cortex-m7", "-mfloat-abi=hard", qemu="arm -M mps2-an500")
M33 = _cortex_m("cortex-m33", "-mfloat-abi=hard", 0x10000000, qemu="arm -M mps2-an505")._replace(ram=0x38000000)
F1 = _cortex_m("cortex-m3", flash=0x08000000, board="stm32f103")
F4 = _cortex_m("cortex-m4", "-mfloat-abi=hard", 0x08000000, "stm32f407")
ARM9 = Target("arm926ej-s", "-mcpu=arm926ej-s", "arm_start.S", 0, 0x100000, "versatilepb", "arm -M versatilepb")
ARM7 = Target("arm7tdmi", "-mcpu=arm7tdmi -mthumb", "arm_start.S", 0, 0x100000)
S3C = Target("arm920t", "-mcpu=arm920t", "arm_start.S", 0, 0x30000000)
RV32 = _riscv("rv32imac", "ilp32", "riscv32-virt", "riscv32")
RV64 = _riscv("rv64gc", "lp64d", "riscv64-virt", "riscv64")


def name_of(target):
    return target.cpu if isinstance(target, Target) else None


def _file(name, text):
    path = Path(tempfile.mkdtemp(dir=_SCRATCH.name)) / name
    path.write_text(text)
    return path


@cache
def rom_board(target, extra=""):
    """A board file with only the target's flash and RAM."""
    text = f"""cpu: {target.cpu}
memory:
  - {{name: FLASH, kind: rom, origin: {target.flash:#x}, length: 128K}}
  - {{name: RAM, kind: ram, origin: {target.ram:#x}, length: 16K}}
"""
    return _file("board.yaml", text + extra)


@cache
def script(target):
    regions = f"FLASH : ORIGIN = {target.flash:#x}, LENGTH = 128K RAM : ORIGIN = {target.ram:#x}, LENGTH = 16K"
    return _file("board.lds", f"MEMORY {{ {regions} }}\nINCLUDE {COMMON / 'sections.lds'}\n")


def _gcc(target, *arguments):
    run(target.prefix + "gcc", *target.flags.split(), "-O1", "-g", "-I", COMMON, *arguments)


@cache
def start_object(target):
    output = _file("start.o", "")
    source = next(folder / target.start for folder in (COMMON, PROGRAMS) if (folder / target.start).exists())
    _gcc(target, "-ffreestanding", "-c", source, "-o", output)
    return output


def _source(source):
    is_name = source.endswith(".c")
    return _file("main.c", (PROGRAMS / source).read_text() if is_name else f'#include "semihost.h"\n{source}\n')


@cache
def build(target, source, *flags):
    """An ELF file from C text, whose first line is line 2 of main.c, or from a file in programs/."""
    main = _source(source)
    linking = ["-nostdlib", "-T", script(target), start_object(target), "-lgcc"]
    _gcc(target, "-ffreestanding", *flags, main, *linking, "-o", main.with_name("app.elf"))
    return main.with_name("app.elf")


@cache
def build_with_library(target, library, source, *flags):
    main = _source(source)
    if library == "picolibc":
        places = {"flash": target.flash, "flash_size": 128 << 10, "ram": target.ram, "ram_size": 16 << 10}
        linking = ["--specs=picolibc.specs", "--oslib=semihost", "--crt0=semihost"]
        linking += [f"-Wl,--defsym=__{name}={value:#x}" for name, value in places.items()]
    else:
        linking = ["--specs=rdimon.specs"]
    _gcc(target, *flags, main, *linking, "-o", main.with_name("app.elf"))
    return main.with_name("app.elf")


def convert(elf, format_name, output):
    run((RISCV if elf.read_bytes()[18] == 243 else ARM) + "objcopy", "-O", format_name, elf, output)
    return output


def qemu(target, elf, input=""):
    """The firmware's status, and what it printed by semihosting or on the UART."""
    program, *machine = target.qemu.split()
    options = "-display none -monitor none -nic none -icount shift=5,sleep=off -serial stdio"
    options += " -chardev file,id=out,path=/dev/stdout,append=on -semihosting-config enable=on,userspace=on,chardev=out"
    command = [f"qemu-system-{program}", *machine, *options.split(), "-kernel", elf]
    with (
        _file("input", input).open() as stdin,
        subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process,
    ):
        for _ in range(600):
            try:
                output, _ = process.communicate(timeout=0.1)
                return process.returncode, output
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGCONT)  # QEMU offers a UART its input only when something wakes it
        process.kill()
    raise AssertionError(f"{command} did not end")
