"""The script for an ARM link that names none."""

from __future__ import annotations

from ldtool.link.options import LinkOptions
from ldtool.targets.default_layout import NEXT_PAGE, Machine, Writer, write_script


def default_script(options: LinkOptions) -> str:
    writer = Writer(options)
    final, section = writer.final, writer.section

    def kept_over_reset(name: str, kind: str = "") -> str:
        start, end = (final(f" . = ALIGN(4); PROVIDE(__{name[1:]}_{edge} = .); ") for edge in ("start", "end"))
        return f"{name} {kind}: {{ {start}*({writer.family(name)}){end} }}"

    def unwinding(name: str) -> str:
        return f"*(.ARM.{name}{final(f'* .gnu.linkonce.arm{name}.*')})"

    machine = Machine(
        output_format="elf32-littlearm",
        architecture="arm",
        library_folder="/usr/lib/arm-none-eabi/lib",
        word_size=4,
        start=0 if writer.is_pie else 0x8000,
        headers_are_loaded=writer.is_pie,
        separate_code=options.separate_code and options.paged,
        relocations=[
            *writer.relocations([".rel", ".rela"], [".bss", ".iplt"], "nocombreloc" not in options.z_keywords),
            *map(section, [".rel.plt", ".rela.plt"]),
        ],
        stubs=[section(".plt"), section(".iplt")],
        text_extras="*(.glue_7t) *(.glue_7) *(.vfp11_veneer) *(.v4_bx)",
        read_only=[
            section(".ARM.extab", unwinding("extab")),
            section(".ARM.exidx", writer.bounded("__exidx", unwinding("exidx"))),
        ],
        data_start="." if options.writable_text else NEXT_PAGE,
        data=[
            writer.got(),
            *writer.data("__data_start"),
            final("_edata = .; PROVIDE(edata = .);"),
            kept_over_reset(".persistent"),
            final(". = .; __bss_start = .; __bss_start__ = .;"),
        ],
        bss=[final("_bss_end__ = .; __bss_end__ = .;"), kept_over_reset(".noinit", "(NOLOAD) ")],
        end=[final("__end__ = .;")],
        trailer=[final(".stack 0x80000 : { _stack = .; *(.stack) }") or section(".stack")],
        attributes=[
            ".ARM.attributes 0 : { KEEP(*(.ARM.attributes)) KEEP(*(.gnu.attributes)) }",
            ".note.gnu.arm.ident 0 : { KEEP(*(.note.gnu.arm.ident)) }",
        ],
    )
    return write_script(writer, machine)
