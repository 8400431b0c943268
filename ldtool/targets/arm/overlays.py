"""ARM, as overlay trees see it. The manager's code is in overlay_runtime/."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ldtool.link.objects import ObjectFile
from ldtool.link.options import LinkOptions
from ldtool.link.sections import InputSection, Relocation
from ldtool.link.target import Target
from ldtool.targets.arm.attributes import merge_attributes
from ldtool.targets.arm.core import core_of
from ldtool.targets.arm.overlay_inspection import Fact, inspect_arm, inspect_thumb
from ldtool.targets.arm.secure_gateways import ENTRY_PREFIX
from ldtool.targets.arm.veneer_code import BRANCHES, R_CALL, R_THM_CALL, THUMB_BRANCHES
from ldtool.targets.attribute_inputs import attribute_inputs

_TAG_ARCH, _TAG_FP_ARCH, _TAG_MVE_ARCH = 6, 10, 48
_V5T, _V7 = 3, 10
_WITH_32_DOUBLES = (3, 5, 7)
_LINK_BIT = 1 << 24  # of an ARM branch: a conditional BL has a jump's relocation

_NO_USE = {0, 40, 100, 101}  # NONE, V4BX and the vtable hints
_SHORT_BRANCHES = {1, 52, 102, 103}  # no veneer helps these, so a stub would be out of reach
_WHOLE_ADDRESSES = {2, 38, 43, 44, 47, 48, 55}  # in the others, the addend also allows for the place


class ArmOverlays:
    special_helpers: tuple[str, ...] = (
        "__gnu_thumb1_case_*", "__ARM_switch*", "__ARM_common_switch*", "_call_via_*", "_interwork_*",
        "__aeabi_c?cmp*", "__aeabi_c?rcmp*", "__aeabi_read_tp", "__gnu_mcount_nc", "__gnu_cmse_nonsecure_call",
        ENTRY_PREFIX + "*",
    )  # fmt: skip

    def __init__(self, target: Target, files: list[ObjectFile], options: LinkOptions) -> None:
        self.kinds = target.kinds
        self.attribute = merge_attributes(attribute_inputs(files), options).number
        self.has_vector_table = core_of(self.attribute, options).is_thumb_only
        self.state = "thumb" if self.has_vector_table else "arm"

    def use_of(self, section: InputSection, relocation: Relocation) -> tuple[str, int | None]:
        offset, type, _, addend = relocation
        if type in _NO_USE or type not in self.kinds:
            return "", None
        field = self.kinds[type].field
        word = int.from_bytes(section.contents()[offset : offset + field.size], "little")
        addend += field.decode(word) if field.decode else 0
        if type in THUMB_BRANCHES:
            return "call" if type == R_THM_CALL else "jump", addend + 4
        if type in BRANCHES:
            return "call" if type == R_CALL or word & _LINK_BIT else "jump", addend + 8
        if type in _SHORT_BRANCHES:
            return "branch", None
        return "address", addend if type in _WHOLE_ADDRESSES else None

    def inspect(self, code: bytes, start: int, end: int, state: str) -> Iterator[Fact]:
        return (inspect_thumb if state == "t" or self.has_vector_table else inspect_arm)(code, start, end)

    def stub_patterns(self) -> str:
        return _path("stub-" + self.state)

    def runtime(self, facts: set[str], has_hooks: bool) -> list[str]:
        names = []
        arch, unit = self.attribute(_TAG_ARCH), self.attribute(_TAG_FP_ARCH)
        # An ARM920T has caches and an ARM7TDMI has no CP15 at all, but their attributes are the same.
        if self.state == "arm" and (arch >= _V5T or "system control" in facts):
            names.append("cache-v7" if arch >= _V7 else "cache-v4")
        if has_hooks and (unit or self.attribute(_TAG_MVE_ARCH)):
            names.append(f"fpu-{self.state}{32 if unit in _WITH_32_DOUBLES and self.state == 'arm' else 16}")
        return [_path(name) for name in (*names, "entry-" + self.state, "manager-" + self.state)]


def _path(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), "overlay_runtime", name + ".o")
