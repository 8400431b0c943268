"""Converting, editing and merging images: what `ldtool objcopy` and `ldtool merge` do. Both return their warnings."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import BinaryIO

from ldtool.check_names import screened
from ldtool.diagnostics import Finding, LdtoolError, did_you_mean
from ldtool.elf import constants as c
from ldtool.elf.file import is_elf
from ldtool.files import is_same_file, read_bytes, replacing
from ldtool.image.formats import FORMATS, detect_format, format_named_by, read_placed
from ldtool.image.sparse import Bytes
from ldtool.objcopy import advice
from ldtool.objcopy.document import Document, open_document
from ldtool.objcopy.gaps import by_bank
from ldtool.objcopy.images import stored_parts, write_image
from ldtool.objcopy.options import Options
from ldtool.objcopy.sections import contents_named, edit_sections
from ldtool.objcopy.targets import ELF_TARGETS, empty_object, require_target

IMAGE_FORMATS = [name for name in FORMATS if name != "elf"]


def convert(source_path: str, output: str | None = None, options: Options = Options()) -> list[Finding]:  # noqa: B008
    """With no `output`, a file that keeps its format is replaced, and any other gets the new format's suffix."""
    source = _open(source_path, options)
    format_name = _format_of(options.output_format) if options.output_format else source.format
    edited = edit_sections(source, options, to_elf=format_name == "elf")
    findings = [*advice.unused_moves(source, options)]
    if output and not options.output_format:
        findings += advice.misleading_name(output, format_name)
    output = output or _default_output(source, format_name)
    dates = os.stat(source_path)
    with ExitStack() as outputs:  # none replaces its file until all are written
        for name, path in options.dump_sections:
            _write_through(_create_image(outputs, path, source_path), contents_named(source, name)[1])
        if format_name == "elf":
            executable = source.elf is not None and source.elf.header.type != c.ET_REL
            _write_through(outputs.enter_context(replacing(output, executable)), _elf_bytes(source, edited, options))
            findings += _written(output, format_name, options)
        else:
            findings += _write_images(outputs, output, edited, format_name, options)
            stored = stored_parts(edited.parts, format_name)
            findings += advice.left_out(source, stored, options) if stored else advice.empty_image(source, options)
        findings = _judged(findings, options)
    if options.preserve_dates and os.path.isfile(output):
        try:
            os.utime(output, ns=(dates.st_atime_ns, dates.st_mtime_ns))
        except OSError as error:
            findings.append(Finding(f"cannot set the dates of {output}: {error.strerror}", severity="warning"))
    return findings


def merge(inputs: Sequence[str], output: str, options: Options = Options()) -> list[Finding]:  # noqa: B008
    """Each input is FILE, or FILE@ADDRESS for a raw binary."""
    from ldtool.objcopy.merge import merged

    format_name = _format_of(options.output_format) if options.output_format else format_named_by(output)
    if format_name is None or format_name == "elf":
        raise LdtoolError(
            f"{output} does not name an image format" if format_name is None else "merge writes images, not ELF files",
            help=f"give -O with one of {', '.join(IMAGE_FORMATS)}",
        )
    files = [read_placed(argument) for argument in inputs]
    document = merged(files, options)
    for placed in files:
        if is_same_file(output, placed.path):
            _refuse_to_replace_elf(output)
    with ExitStack() as outputs:
        return _judged(_write_images(outputs, output, document, format_name, options), options)


def _judged(findings: list[Finding], options: Options) -> list[Finding]:
    findings = screened(findings, options.silenced, options.strict)
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise LdtoolError.of(errors)
    return findings


def _format_of(target: str) -> str:
    if target in ELF_TARGETS:
        return "elf"
    if target not in IMAGE_FORMATS:
        known = [*IMAGE_FORMATS, *ELF_TARGETS]
        by_suffix = format_named_by(f"image.{target}")
        hint = f"did you mean {by_suffix}?" if by_suffix in known else did_you_mean(target, known, 0.85)
        raise LdtoolError(f"ldtool does not support the format {target}", help=hint or f"it has {', '.join(known)}")
    return target


def _open(path: str, options: Options) -> Document:
    data = read_bytes(path)
    format_name = _format_of(options.input_format) if options.input_format else detect_format(path, data)
    if format_name == "binary" and not options.input_format:
        raise LdtoolError(
            f"{path} is not an ELF file, or an image in a format that carries addresses",
            help="for raw bytes give -I binary, and --change-addresses ADDRESS to say where they belong",
        )
    document = open_document(path, data, format_name, options.family)
    if document.elf:
        require_target(document.elf, options.input_format)
    return document if options.family is None else document._replace(family=options.family)


def _default_output(source: Document, format_name: str) -> str:
    if format_name == source.format:
        return source.path
    stem, suffix = os.path.splitext(source.path)
    stem = stem if suffix[1:2].isalpha() else source.path  # app-1.2 has no suffix
    output = stem + (".o" if format_name == "elf" else FORMATS[format_name].suffixes[0])
    if format_name != "elf":
        _refuse_to_replace_elf(output)
    if is_same_file(output, source.path):
        raise LdtoolError(f"the output would replace {output}, which is the input", help="name the output file")
    return output


def _create_image(outputs: ExitStack, path: str, source_path: str) -> BinaryIO:
    """An ELF file that was named as the output may go only if it is a stray one, as a forgotten -O leaves behind."""
    if is_same_file(path, source_path) or format_named_by(path) == "elf":
        _refuse_to_replace_elf(path)
    return outputs.enter_context(replacing(path))


def _write_through(file: BinaryIO, data: Bytes) -> None:
    """A full disk must show now, before any other output has replaced its file."""
    file.write(data)
    file.flush()


def _refuse_to_replace_elf(path: str) -> None:
    if os.path.isfile(path) and is_elf(read_bytes(path)):
        raise LdtoolError(
            f"{path} is an ELF file, and ldtool does not replace one by an image", help="give another output name"
        )


def _elf_bytes(source: Document, edited: Document, options: Options) -> bytes:
    from ldtool.objcopy.elf_writer import write_elf

    if options.split:
        raise LdtoolError("--split divides an image, not an ELF file", help="add -O binary, or another image format")
    elf = source.elf or empty_object(options.output_format or "")
    require_target(elf, options.output_format)
    return write_elf(elf, source, edited, options)


def _write_images(
    outputs: ExitStack, output: str, document: Document, format_name: str, options: Options
) -> list[Finding]:
    jobs = [(output, document, options)]
    if options.split:
        stem, suffix = os.path.splitext(output)
        jobs = [
            (
                f"{stem}-{bank.name}{suffix}",
                document._replace(parts=parts),
                options if bank.start < (options.pad_to or 0) <= bank.end else options._replace(pad_to=None),
            )
            for bank, parts in by_bank(document.parts, options.banks)
        ]
    findings: list[Finding] = []
    for path, part_of_document, its_options in jobs:
        file = _create_image(outputs, path, document.path)
        write_image(file, path, part_of_document, format_name, its_options)
        file.flush()
        findings += _written(path, format_name, options)
        stored = stored_parts(part_of_document.parts, format_name)
        findings += advice.overlapping(stored, document)
        if not options.split and (format_name == "binary" or options.gap_fill is not None):
            findings += advice.explain_gaps(document, options)
        if format_name == "uf2":
            findings += advice.missing_family(stored, document)
    return findings


def _written(path: str, format_name: str, options: Options) -> list[Finding]:
    return [Finding(f"wrote {path} ({FORMATS[format_name].title})", severity="note")] if options.verbose else []
