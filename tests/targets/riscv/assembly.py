"""Small RISC-V programs for tests."""

from tests.tools import RISCV, ldtool, run

SCRIPT = """SECTIONS {{
    . = {origin:#x};
    .text : {{ *(.text*) }}
    .rodata : {{ *(.rodata*) }}
    {between}
    .data {data} : {{ __global_pointer$ = . + 0x800; *(.data*) }}
    .tdata : {{ *(.tdata) }}
}}"""


def assemble(folder, source, isa="rv32imac", origin=0x10000, data="0x200000", between=""):
    """Returns the linker's arguments."""
    (folder / "a.s").write_text(f".globl _start\n_start:\n{source}\n")
    (folder / "a.lds").write_text(SCRIPT.format(origin=origin, data=data, between=between))
    run(RISCV + "as", f"-march={isa}", "a.s", "-o", "a.o", cwd=folder)
    return [f"-melf{isa[2:4]}lriscv", "-T", "a.lds", "a.o"]


def instructions(folder, arguments):
    """Links with ldtool alone, and returns the code as binutils reads it."""
    ldtool("link", *arguments, "-o", "a.elf", cwd=folder)
    listing = run(RISCV + "objdump", "-d", "-Mno-aliases", "a.elf", cwd=folder).stdout
    rows = [row.split("\t") for row in listing.splitlines() if row.count("\t") >= 2]
    return [" ".join(row[2:]).partition(" #")[0].partition(" <")[0] for row in rows]


def refusal(folder, arguments):
    result = ldtool("link", *arguments, "-o", "a.elf", cwd=folder, check=False)
    assert result.returncode == 1
    assert not (folder / "a.elf").exists()
    return result.stderr
