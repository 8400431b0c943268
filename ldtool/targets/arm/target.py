"""ARM, as the linker sees it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.structs import ELF32
from ldtool.link.got import Got, add_relocation_section
from ldtool.link.layout import Layout
from ldtool.link.objects import ObjectFile, Symbol
from ldtool.link.options import LinkOptions
from ldtool.link.report import Report
from ldtool.link.sections import CODE, LOADED, InputSection, OutputSection, align_up
from ldtool.link.segments import SegmentPlan
from ldtool.link.target import Attributes, DynamicFacts
from ldtool.targets.arm import cortex_a8
from ldtool.targets.arm.attributes import merge_attributes
from ldtool.targets.arm.core import Core, core_of
from ldtool.targets.arm.default_script import default_script
from ldtool.targets.arm.exidx import edit_index
from ldtool.targets.arm.relocations import dynamic_facts, relocation_kinds
from ldtool.targets.arm.secure_gateways import ENTRY_PREFIX, SecureGateways
from ldtool.targets.arm.veneers import Veneers
from ldtool.targets.attribute_inputs import attribute_inputs

if TYPE_CHECKING:
    from ldtool.targets.arm.plt import Plt

_CODE = c.SHF_ALLOC | c.SHF_EXECINSTR
_THREAD_CONTROL_BLOCK = 8
_MAX_VENEER_ROUNDS = 100
_CURES = {
    "": "move the two closer together, or reach it through a pointer; for calls, try -mlong-calls",
    "R_ARM_PREL31": "an unwind table must be within 1 GB of its code: put .ARM.exidx in the same memory, or discard it",
    **dict.fromkeys(
        ("R_ARM_THM_JUMP11", "R_ARM_THM_JUMP8", "R_ARM_THM_JUMP6"),
        "this short branch can have no veneer: use `bl`, or `ldr` and `bx`",
    ),
}


class Arm:
    name = "ARM"
    machine: int = c.EM_ARM
    width = ELF32
    formats: tuple[str, ...] = ("elf32-littlearm",)
    architectures: tuple[str, ...] = ("arm", "cortex", "xscale", "iwmmxt")
    page_size = 0x1000
    has_addends = False
    mode_mask = 1
    attributes_section = ".ARM.attributes"
    paired_types = b""
    range_help = _CURES
    drops_temporary_symbols = False
    stack_is_executable_by_default = True
    warns_of_rwx_segments = False

    def __init__(self, options: LinkOptions, report: Report) -> None:
        self.options = options
        self.report = report
        self.core = Core()
        self.veneers: Veneers | None = None
        self.got: Got
        self.plt: Plt | None = None
        self.glue: dict[Symbol, Symbol] = {}
        self.kinds = relocation_kinds(self)
        self.dynamic: DynamicFacts | None = dynamic_facts(self.kinds)
        self._holder = ObjectFile("linker stubs")
        self._thread_data: OutputSection | None = None
        self._gateways = SecureGateways()
        self._detours: list[cortex_a8.Detour] = []

    def default_script(self) -> str:
        return default_script(self.options)

    def first_file(self) -> ObjectFile | None:
        # Only old objects have a use for these, but scripts name them, and even empty they align their section.
        for name in () if self.options.relocatable else (".glue_7", ".glue_7t", ".vfp11_veneer", ".v4_bx"):
            self._holder.add_section(name, c.SHT_PROGBITS, _CODE, 4)
        return self._holder

    def merge_attributes(self, files: list[ObjectFile]) -> Attributes:
        merged = merge_attributes(attribute_inputs(files), self.options)
        for finding in merged.findings:
            self.report.add(finding)
        self.core = core_of(merged.number, self.options)
        return Attributes(merged.e_flags, merged.contents)

    def gc_roots(self, symbols: dict[str, Symbol]) -> list[Symbol]:
        return (
            [s for name, s in symbols.items() if name.startswith(ENTRY_PREFIX)]
            if self.core.has_security_extension
            else []
        )

    def add_sections(self, owner: ObjectFile) -> None:
        owner.add_section(".iplt", c.SHT_PROGBITS, _CODE, 4)
        add_relocation_section(owner, ".iplt", self)
        owner.add_section(".igot.plt", c.SHT_PROGBITS, c.SHF_ALLOC | c.SHF_WRITE, 4)

    def before_layout(self, layout: Layout) -> None:
        self.got, self._thread_data = layout.got, layout.first_thread_section
        self._gateways.keep_section(layout)
        old = [file for file in layout.files if file.elf and file.elf.header.flags >> 24 < 4]
        if old and not self.options.relocatable:
            from ldtool.targets.arm.glue import add_glue

            self.glue = add_glue(old, self.core, self._holder.sections[0], self.report)
        if layout.dynamic and layout.dynamic.calls:
            from ldtool.targets.arm.plt import Plt

            self.plt = Plt(layout.dynamic, self.core)

    def edit_layout(self, layout: Layout) -> None:
        merges = self.options.target_options.get("merge-exidx-entries") != "no"
        is_stale = edit_index(layout.files, merges, self.options.relocatable)
        is_stale |= layout.unwind.edit(merges_cies=not self.options.relocatable)
        if self.options.relocatable or not self._add_veneers(layout):
            layout.settle(is_stale)

    def _add_veneers(self, layout: Layout) -> bool:
        """Says whether that took a new layout."""
        self.veneers = veneers = Veneers(layout, self.core, self._holder)
        is_settled = self.core.needs_a8_fix
        if is_settled:  # the erratum depends on exact addresses
            layout.settle()
        has_changed = self._gateways.add(veneers)
        for _ in range(_MAX_VENEER_ROUNDS):
            has_changed |= veneers.add_needed()
            earlier, self._detours = self._detours, cortex_a8.find_detours(veneers) if self.core.needs_a8_fix else []
            if not has_changed and [d[:2] for d in earlier] == [d[:2] for d in self._detours]:
                return is_settled
            veneers.size_pools([detour.veneer for detour in self._detours])
            layout.settle()
            is_settled, has_changed = True, False
        raise LdtoolError(f"the layout does not settle: veneers still change after {_MAX_VENEER_ROUNDS} rounds")

    def extra_segments(self, layout: Layout, segments: list[SegmentPlan]) -> None:
        index = layout.plan.present(".ARM.exidx")
        if index and index.traits & LOADED and all(segment.type != c.PT_ARM_EXIDX for segment in segments):
            segments.insert(0, SegmentPlan(c.PT_ARM_EXIDX, [index]))
        for segment in segments:
            if segment.sections and all(map(_is_execute_only, segment.sections)):
                segment.flags = c.PF_X

    def after_layout(self, layout: Layout) -> None:
        if self.veneers:
            self.veneers.build([detour.veneer for detour in self._detours], self._gateways.veneers)
            self._gateways.list_gateways(layout.symbols.by_name)
        cortex_a8.redirect(self._detours)
        if self.plt:
            self.plt.write()

    def fill_in_pairs(self, section: InputSection) -> None:
        """It has none."""

    def got_origin(self) -> int:
        table = self.got.table
        return table.output.vma if table and table.output else 0

    def got_headers(self, dynamic_address: int) -> tuple[list[int], list[int]]:
        return [], [dynamic_address, 0, 0]

    def thread_offsets(self, address: int) -> tuple[int, int]:
        block = self._thread_data
        if block is None:
            return 0, address
        return address - block.vma + align_up(_THREAD_CONTROL_BLOCK, block.align), address - block.vma

    def entry_address(self, symbols: dict[str, Symbol], address: int) -> int:
        name = self.options.target_options.get("thumb-entry")
        symbol = symbols.get(name or "")
        if name and not (symbol and symbol.is_defined):
            self.report.warn(f"cannot find the --thumb-entry symbol {name}")
        return symbol.vma | 1 if symbol and symbol.is_defined else self._gateways.behind(address)

    def section_header(self, output: OutputSection, type: int, flags: int) -> tuple[int, int]:
        if output.name.startswith((".ARM.exidx", ".gnu.linkonce.armexidx.")):
            type = c.SHT_ARM_EXIDX
        return type, flags if _is_execute_only(output) else flags & ~c.SHF_ARM_PURECODE

    def is_mapping_symbol(self, name: str) -> bool:
        return name.partition(".")[0] in ("$a", "$t", "$d")


def _is_execute_only(output: OutputSection) -> bool:
    first = output.first_input
    if not (first and output.traits & CODE and first.flags & c.SHF_ARM_PURECODE):
        return False
    return all(section.flags & c.SHF_ARM_PURECODE or section.is_synthetic for section in output.inputs())
