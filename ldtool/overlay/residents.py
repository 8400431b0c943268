"""Code that the plan selects, but that only works if it stays in the root."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.elf import constants as c
from ldtool.link.reading import Reader
from ldtool.link.sections import InputSection
from ldtool.link.statements import Datum
from ldtool.overlay.processor import Processor
from ldtool.overlay.routines import Program, Reach, Reference
from ldtool.overlay.selection import Homes
from ldtool.script import syntax

SETJMP = ("setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "nlr_push")
# These replace their own return address or stack pointer.
UNWINDERS = (
    "*longjmp*", "nlr_jump", "_Unwind_*", "___Unwind_*", "__gnu_Unwind_*", "*restore_core_regs", "__aeabi_unwind_*",
    "__g*_personality_*", "__cxa_throw", "__cxa_rethrow", "__cxa_end_cleanup",
)  # fmt: skip
_BEFORE_DATA = ("memcpy", "memmove", "memset", "__aeabi_mem*", "SystemInit")


def keep_resident(homes: Homes, program: Program, processor: Processor, inputs: Reader) -> dict[InputSection, str]:
    """Takes such sections out of `homes`, and gives the reason for each."""
    reasons: dict[InputSection, str] = {}
    pending = list(_by_nature(program, processor, inputs))
    direct: dict[InputSection, list[Reference]] = {}  # those that no stub can serve, by where they are
    for reference in program.references:
        if reference.target.section in homes:
            if reference.use == "address" and not reference.is_to_entry and not _is_label(reference, program):
                pending.append((reference.target.section, f"{reference.section} may keep a pointer into it"))
            elif _must_be_direct(reference, program):
                direct.setdefault(reference.section, []).append(reference)

    def strand(source: InputSection) -> None:
        for reference in direct.get(source, ()):
            target = reference.target.section
            if target in homes and not homes[target].is_loaded_with(homes.get(source)):
                caller = program.source_of(reference) or source
                how = "not by an ordinary call" if reference.target.is_function else "which is not marked as a function"
                pending.append((target, f"{caller} enters {reference.target.name}, {how}"))

    for source in direct:
        strand(source)
    for section, reason in pending:
        if homes.pop(section, None):
            reasons[section] = reason
            strand(section)
    return reasons


def _is_label(reference: Reference, program: Program) -> bool:
    """As in a switch table or a computed goto: only the function itself can use it, so it is loaded then."""
    target, offset = reference.target, reference.target_offset
    is_private = not reference.symbol.name and reference.symbol.type != c.STT_FUNC
    if offset is None or not is_private or not target.is_function:
        return False
    return program.code[target.section].state_at(offset) != "d"


def _must_be_direct(reference: Reference, program: Program) -> bool:
    if reference.use == "address":
        return not reference.is_to_entry and reference.section in program.code
    return reference.use == "branch" or not reference.is_to_entry or reference.target.is_fragment


def _by_nature(program: Program, processor: Processor, inputs: Reader) -> Iterator[tuple[InputSection, str]]:
    for routine in program.named(*processor.special_helpers, *SETJMP, *UNWINDERS):
        yield routine.section, f"{routine.name} has a calling convention of its own"
    for routine in program.entries:
        yield routine.section, f"{routine.name} is the entry point"
    start_up = Reach(program.entries, barred=program.named("main"))
    for routine in program.named(*_BEFORE_DATA):
        if routine in start_up.callers:
            yield routine.section, f"start-up may call {routine.name} before it has copied .data"
    data = [part.script for output in inputs.plan.outputs() for part in output.body if isinstance(part, Datum)]
    for routine in program.defined_by(map(inputs.symbols.get, _names_in(tuple(data)))):
        yield routine.section, f"the script stores the address of {routine.name}"
    for section, code in program.code.items():
        if code.holds_variables:
            yield section, "it holds data, and a pointer to that might outlive the overlay"
        elif code.exposed:
            yield section, f"it takes the address of {code.exposed.name} without a relocation"


def _names_in(node: object) -> Iterator[str]:
    if isinstance(node, syntax.Name):
        yield node.name
    elif isinstance(node, tuple):
        for part in node:
            yield from _names_in(part)
