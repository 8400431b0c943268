"""Merging the attributes of real object files, with ldtool and with GNU ld."""

import io

from elftools.elf.elffile import ELFFile

from ldtool.link.arguments import parse_arguments
from ldtool.targets.attribute_merging import AttributeInput
from tests.tools import run


def read(path):
    elf = ELFFile(io.BytesIO(path.read_bytes()))
    sections = list(elf.iter_sections())
    attributes = next((section.data() for section in sections if section.name.endswith(".attributes")), None)
    has_code = any(section["sh_flags"] & 4 for section in sections)
    return AttributeInput(path.name, elf["e_flags"], attributes, has_code)


def compare(linker, merge, paths, flags, folder):
    """Both give errors, or both the same flags and section; and both warn or neither does."""
    theirs = run(
        *linker,
        "-e0",
        "--no-warn-execstack",
        "--no-warn-rwx-segments",
        *flags,
        *paths,
        "-o",
        folder / "out",
        check=False,
    )
    ours = merge([read(path) for path in paths], parse_arguments(flags))
    severities = {finding.severity for finding in ours.findings}
    context = [path.name for path in paths], flags, theirs.stderr, ours.findings
    assert ("error" in severities) == bool(theirs.returncode), context
    if not theirs.returncode:
        output = read(folder / "out")
        assert (ours.e_flags, ours.contents) == (output.e_flags, output.attributes or b""), context
        assert ("warning" in severities) == ("warning" in theirs.stderr), context
