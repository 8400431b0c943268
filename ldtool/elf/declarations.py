"""The source line on which a variable is defined."""

from __future__ import annotations

from contextlib import suppress

from ldtool.elf.debug_info import _UNREADABLE, DebugInfo, SourceLine, _file_name


class Declarations(DebugInfo):
    def variable_line(self, unit_offset: int, name: str) -> SourceLine | None:
        """`unit_offset` is where the compilation unit starts in .debug_info."""
        with suppress(*_UNREADABLE):
            unit = self._dwarf.get_CU_at(unit_offset)
            for entry in unit.get_top_DIE().iter_children():
                facts = entry.attributes
                if entry.tag != "DW_TAG_variable" or "DW_AT_location" not in facts:
                    continue
                if "DW_AT_specification" in facts:  # an earlier declaration holds what this leaves out
                    facts = entry.get_DIE_from_attribute("DW_AT_specification").attributes | facts
                if facts.get("DW_AT_linkage_name", facts["DW_AT_name"]).value == name.encode():
                    file = _file_name(self._dwarf.line_program_for_CU(unit), facts["DW_AT_decl_file"].value)
                    return SourceLine(file, facts["DW_AT_decl_line"].value)
        return None
