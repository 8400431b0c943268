"""RISC-V, as the linker sees it."""

from __future__ import annotations

from ldtool.elf import constants as c
from ldtool.elf.structs import ELF32, ELF64
from ldtool.link.got import Got
from ldtool.link.layout import Layout
from ldtool.link.objects import ObjectFile, Symbol
from ldtool.link.options import LinkOptions
from ldtool.link.report import Report
from ldtool.link.sections import InputSection, OutputSection
from ldtool.link.segments import SegmentPlan
from ldtool.link.target import Attributes, DynamicFacts
from ldtool.targets.attribute_inputs import attribute_inputs
from ldtool.targets.riscv.attributes import merge_attributes
from ldtool.targets.riscv.default_script import default_script
from ldtool.targets.riscv.leb_pairs import PAIR, fill_in_distances
from ldtool.targets.riscv.leftovers import add_empty_relocation_sections, reserve_thread_relocations
from ldtool.targets.riscv.relaxation import Relaxation
from ldtool.targets.riscv.relocations import relocation_kinds

_MODULE_BIAS = 0x800  # a pointer to a module's thread block is this far in, to use all of a signed offset

_CURES = {
    "": "move the two closer together; use `call` or `tail` for a far jump",
    "R_RISCV_HI20": "compile with -mcmodel=medany: the default, medlow, reaches only the lowest 2 GB",
    "R_RISCV_PCREL_HI20": "move the two within 2 GB of each other, or reach it through a pointer",
    **dict.fromkeys(
        ("R_RISCV_GPREL_I", "R_RISCV_GPREL_S", "R_RISCV_RVC_LUI"),
        "the linker chose this short form itself: link with --no-relax",
    ),
}


class RiscV:
    machine: int = c.EM_RISCV
    architectures: tuple[str, ...] = ("riscv",)
    page_size = 0x1000
    has_addends = True
    mode_mask = 0
    attributes_section = ".riscv.attributes"
    dynamic: DynamicFacts | None = None  # GNU ld has no -pie for bare-metal RISC-V either
    paired_types = PAIR
    range_help = _CURES
    drops_temporary_symbols = True
    stack_is_executable_by_default = False
    warns_of_rwx_segments = True

    def __init__(self, options: LinkOptions, report: Report, bits: int) -> None:
        if options.separate_code:
            report.warn("-z separate-code is ignored for RISC-V, as it is by GNU ld")
            options.separate_code = False
        self.options = options
        self.report = report
        self.name = f"{bits}-bit RISC-V"
        self.width = ELF32 if bits == 32 else ELF64
        self.formats: tuple[str, ...] = (f"elf{bits}-littleriscv",)
        self.got: Got
        self.kinds = relocation_kinds(self)
        self._files: list[ObjectFile] = []
        self._relaxation: Relaxation | None = None
        self._thread_data: OutputSection | None = None

    def default_script(self) -> str:
        return default_script(self.options, self.width.bits)

    def first_file(self) -> ObjectFile | None:
        return None

    def merge_attributes(self, files: list[ObjectFile]) -> Attributes:
        self._files = files
        merged = merge_attributes(attribute_inputs(files), self.options, self.width.bits)
        for finding in merged.findings:
            self.report.add(finding)
        return Attributes(merged.e_flags, merged.contents)

    def gc_roots(self, symbols: dict[str, Symbol]) -> list[Symbol]:
        return []

    def add_sections(self, owner: ObjectFile) -> None:
        add_empty_relocation_sections(self._files, owner, self)

    def before_layout(self, layout: Layout) -> None:
        self.got, self._thread_data = layout.got, layout.first_thread_section
        if not self.options.relocatable:
            self._relaxation = Relaxation(self, layout)
            layout.relaxation = (self._relaxation.shorten, self._relaxation.align)
            reserve_thread_relocations(layout.got)

    def edit_layout(self, layout: Layout) -> None:
        if self._relaxation:
            layout.unwind.edit()
            self._relaxation.prepare()
        layout.settle(is_stale=False)

    def extra_segments(self, layout: Layout, segments: list[SegmentPlan]) -> None:
        attributes = layout.plan.present(self.attributes_section)
        if attributes and all(segment.type != c.PT_RISCV_ATTRIBUTES for segment in segments):
            leading = (c.PT_PHDR, c.PT_INTERP)
            at = next((at for at, segment in enumerate(segments) if segment.type not in leading), len(segments))
            segments.insert(at, SegmentPlan(c.PT_RISCV_ATTRIBUTES, [attributes]))

    def after_layout(self, layout: Layout) -> None:
        if self._relaxation:
            self._relaxation.finish()

    def fill_in_pairs(self, section: InputSection) -> None:
        fill_in_distances(section, self.report)

    def global_pointer(self) -> int:
        return self._relaxation.global_pointer() if self._relaxation else 0

    def got_headers(self, dynamic_address: int) -> tuple[list[int], list[int]]:
        return [dynamic_address], [-1, 0]

    def thread_offsets(self, address: int) -> tuple[int, int]:
        block = self._thread_data
        return (address - block.vma, address - block.vma - _MODULE_BIAS) if block else (0, 0)

    def entry_address(self, symbols: dict[str, Symbol], address: int) -> int:
        return address

    def section_header(self, output: OutputSection, type: int, flags: int) -> tuple[int, int]:
        return type, flags

    def is_mapping_symbol(self, name: str) -> bool:
        return name in ("$x", "$d") or name.startswith("$xrv")
