"""The script for a RISC-V link that names none."""

from __future__ import annotations

from ldtool.link.options import LinkOptions
from ldtool.targets.default_layout import Machine, Writer, write_script

_DATA_SEGMENT = "DATA_SEGMENT_ALIGN(CONSTANT(MAXPAGESIZE), CONSTANT(COMMONPAGESIZE))"
# gp reaches 2 KB either way. It covers the small data first, and then as much of .data and .bss as it can.
_GLOBAL_POINTER = "MIN(__SDATA_BEGIN__ + 0x800, MAX(__DATA_BEGIN__ + 0x800, __BSS_END__ - 0x800))"


def default_script(options: LinkOptions, bits: int) -> str:
    writer = Writer(options)
    final, section, family = writer.final, writer.section, writer.family
    has_data_segment = writer.is_final and not options.writable_text
    constants = " ".join(f"*(.srodata.cst{size})" for size in (16, 8, 4, 2))
    machine = Machine(
        output_format=f"elf{bits}-littleriscv",
        architecture="riscv",
        library_folder="/usr/lib/riscv64-unknown-elf/lib",
        word_size=bits // 8,
        start=0x10000,
        headers_are_loaded=True,
        separate_code=False,
        relocations=[
            *writer.relocations([".rela"], [".sdata", ".sbss", ".sdata2", ".sbss2", ".bss", ".ifunc"]),
            section(".rela.plt", final(f"*(.rela.plt) {writer.indirect_relocations('.rela')}")),
        ],
        stubs=[section(".plt", final("*(.plt) *(.iplt)"))],
        text_extras="",
        read_only=[section(".sdata2"), section(".sbss2")],
        data_start=_DATA_SEGMENT if has_data_segment else ".",
        data=[
            ". = DATA_SEGMENT_RELRO_END(0, .);" * has_data_segment,
            *writer.data("__DATA_BEGIN__"),
            writer.got(),
            section(".sdata", final(f"__SDATA_BEGIN__ = .; {constants} *(.srodata .srodata.*) *({family('.sdata')})")),
            final("_edata = .; PROVIDE(edata = .); . = .; __bss_start = .;"),
            section(".sbss", final(f"*(.dynsbss) *({family('.sbss')}) *(.scommon)")),
        ],
        bss=[],
        end=[final(f"__BSS_END__ = .; __global_pointer$ = {_GLOBAL_POINTER};")],
        trailer=[". = DATA_SEGMENT_END(.);" * has_data_segment],
        attributes=[".gnu.attributes 0 : { KEEP(*(.gnu.attributes)) }"],
    )
    return write_script(writer, machine)
