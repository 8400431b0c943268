"""What attribute merging needs to know of each input file."""

from __future__ import annotations

from ldtool.elf import constants as c
from ldtool.link.objects import ObjectFile
from ldtool.link.sections import CODE, LOADED
from ldtool.targets.attribute_merging import AttributeInput


def attribute_inputs(files: list[ObjectFile]) -> list[AttributeInput]:
    inputs = []
    for file in files:
        if file.elf and file.sections:
            number = file.elf.find_type(c.SHT_ATTRIBUTES)
            attributes = bytes(file.elf.stored(number)) if number else None
            has_code = any(section.traits & (CODE | LOADED) == CODE | LOADED for section in file.sections)
            inputs.append(AttributeInput(str(file), file.elf.header.flags, attributes, has_code))
    return inputs
