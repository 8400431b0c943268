"""Building a program with overlays, and running it on QEMU and under ldtool boot."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from tests.tools import ARM, RISCV, ROOT, ldtool, run

HERE = Path(__file__).parent
TREE = "REGION OVL AT FLASH\nOVERLAY A\n  INCLUDE a.o\nOVERLAY B\n  INCLUDE b.o\n"


class Machine(NamedTuple):
    prefix: str
    flags: str
    board: str  # "" if ldtool boot has none like it
    qemu: str
    origins: tuple  # of FLASH, RAM, OVL and OVL2


_MPS2 = ("mps2-an386", "qemu-system-arm -M mps2-an386", (0, 0x2000_0000, 0x2010_0000, 0x2020_0000))
_VERSATILE = ("versatilepb", "qemu-system-arm -M versatilepb", (0, 0x10_0000, 0x400_0000, 0x20_0000))
_VIRT = (0x8000_0000, 0x8004_0000, 0x8100_0000, 0x8008_0000)
_RV32 = ("riscv32-virt", "qemu-system-riscv32 -M virt -bios none", _VIRT)
MACHINES = {
    "m0": Machine(
        ARM, "-mcpu=cortex-m0 -mthumb", "microbit", "qemu-system-arm -M microbit",
        (0, 0x2000_0000, 0x2000_1800, 0x2000_3000),
    ),
    "m4f": Machine(ARM, "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16", *_MPS2),
    "arm9": Machine(ARM, "-mcpu=arm926ej-s -marm", *_VERSATILE),
    "thumb-v4t": Machine(ARM, "-mcpu=arm920t -mthumb", *_VERSATILE),
    "arm9-vfp": Machine(ARM, "-mcpu=arm926ej-s -marm -mfloat-abi=hard -mfpu=vfp", "", *_VERSATILE[1:]),
    "a8": Machine(
        ARM, "-mcpu=cortex-a8 -mthumb -mfloat-abi=hard -mfpu=neon", "", _VERSATILE[1] + " -cpu cortex-a8", _VERSATILE[2]
    ),
    "rv32": Machine(RISCV, "-march=rv32imac -mabi=ilp32 -msave-restore", *_RV32),
    "rv32e": Machine(RISCV, "-march=rv32e -mabi=ilp32e", *_RV32),
    "rv32f": Machine(RISCV, "-march=rv32imafc -mabi=ilp32f -mcmodel=medany", *_RV32),
    "rv64": Machine(
        RISCV, "-march=rv64imafdc -mabi=lp64d -mcmodel=medany", "riscv64-virt",
        "qemu-system-riscv64 -M virt -bios none", _VIRT,
    ),
}  # fmt: skip

SECTIONS = """
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.* .srodata .srodata.* .ARM.extab*) } > FLASH
  .init_array : ALIGN(8) { init_start = .; KEEP(*(.init_array)) init_end = .; } > FLASH
  .eh_frame : { KEEP(*(.eh_frame)) } > FLASH
  .got : { *(.got.plt .got) } > FLASH
  __exidx_start = .;
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  __exidx_end = .;
  .data : ALIGN(8) {
    data_start = .; *(.data .data.*) __global_pointer$ = . + 0x400; *(.sdata .sdata.*) data_end = .;
  } > RAM AT> FLASH
  data_image = LOADADDR(.data);
  .bss : { bss_start = .; *(.sbss .sbss.* .bss .bss.* COMMON) bss_end = .; } > RAM
  end = .;
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
"""


@cache
def _linker_folder():
    return ldtool("ld-dir").stdout.strip()


class Firmware:
    """A folder in which one program is compiled, linked and run."""

    def __init__(self, folder, machine, sources, flags="-O2 -ffunction-sections"):
        self.folder, self.machine = Path(folder), MACHINES[machine]
        specs = "--specs=picolibc.specs" if self.machine.prefix == RISCV else "--specs=nosys.specs"
        self.gcc = [self.machine.prefix + "gcc", *self.machine.flags.split(), specs]
        self.objects = []
        self.sections = SECTIONS
        self.lengths = (0x4_0000, 0x1800, 0x1800, 0x1000) if machine == "m0" else (0x4_0000, 0x1_0000) * 2
        self.compile({"start.c": (HERE / "start.c").read_text(), **sources}, flags)

    def compile(self, sources, flags):
        for name, text in sources.items():
            (self.folder / name).write_text(text + "\n")
        headers = ["-include", HERE / "host.h"] * all(not name.endswith(".S") for name in sources)
        folders = [f"-I{HERE}", f"-I{ROOT}/ldtool/overlay/runtime"]
        run(*self.gcc, *flags.split(), *headers, *folders, "-c", *sources, cwd=self.folder)
        self.objects = list(dict.fromkeys([*self.objects, *(Path(name).stem + ".o" for name in sources)]))

    def link(self, plan=TREE, *options, check=True):
        """With no plan, it is GNU ld that links."""
        regions = zip(("FLASH", "RAM", "OVL", "OVL2"), self.machine.origins, self.lengths, strict=True)
        memory = "".join(f"  {name} : ORIGIN = {origin:#x}, LENGTH = {length:#x}\n" for name, origin, length in regions)
        (self.folder / "board.lds").write_text(f"MEMORY {{\n{memory}}}\n{self.sections}")
        if plan:
            (self.folder / "plan.ovl").write_text(plan)
            options = (f"-B{_linker_folder()}", "-Wl,--overlays=plan.ovl", *options)
        command = [*self.gcc, "-nostartfiles", "-Tboard.lds", *self.objects, *options, "-o", "app.elf"]
        result = run(*command, cwd=self.folder, check=check)
        assert "Traceback" not in result.stderr, result.stderr
        return result.stderr

    def refusal(self, plan=TREE, *options):
        (self.folder / "app.elf").unlink(missing_ok=True)
        message = self.link(plan, *options, check=False)
        assert not (self.folder / "app.elf").exists(), message
        return message

    def qemu(self, *options):
        result = run(
            *self.machine.qemu.split(), "-display", "none", "-monitor", "none", "-serial", "none", "-chardev",
            "stdio,id=out", "-semihosting-config", "enable=on,chardev=out", "-kernel", "app.elf", *options,
            cwd=self.folder, check=False, timeout=20,
        )  # fmt: skip
        return result.returncode, result.stdout

    def boot(self, *options):
        return ldtool("boot", "--timeout", "30", self.machine.board, "app.elf", *options, cwd=self.folder, check=False)

    def symbols(self):
        """Each symbol's value, size and section."""
        with open(self.folder / "app.elf", "rb") as file:
            elf = ELFFile(file)
            names = [section.name for section in elf.iter_sections()]
            return {
                symbol.name: (symbol["st_value"], symbol["st_size"], names[symbol["st_shndx"]])
                for symbol in elf.get_section_by_name(".symtab").iter_symbols()
                if isinstance(symbol["st_shndx"], int)
            }

    def homes(self):
        return {name: section for name, (_, _, section) in self.symbols().items()}

    def stubs(self):
        return {name.removeprefix("__ovly_stub_") for name in self.symbols() if name.startswith("__ovly_stub_")}

    def layout(self):
        """Each section's run address, load address and size."""
        rows = map(
            str.split, run(self.machine.prefix + "objdump", "-hw", "app.elf", cwd=self.folder).stdout.split("\n")
        )
        return {row[1]: (int(row[3], 16), int(row[4], 16), int(row[2], 16)) for row in rows if row and row[0].isdigit()}
