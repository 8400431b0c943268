"""Whether start-up gives each section its contents: copies, clears and constructors."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.checks.program import ARCH, NEARBY, Area, Mark, Piece, Program, extent, holder, warning
from ldtool.checks.start_up import StartUp
from ldtool.checks.trace.machine import Write
from ldtool.diagnostics import Finding
from ldtool.elf import constants as c

_WITHOUT_UNALIGNED_ACCESS = (1, 2, 3, 4, 5, 11, 12, 16)  # Arm v4 to v5TEJ, v6-M and v8-M.baseline
# The toolchain's own constructors, which firmware can do without.
_RUN_TIME_HOOKS = ("frame_dummy", "register_fini", "__stack_chk_init", "_GLOBAL__sub_I_eh_", "_GLOBAL__sub_I__ZN9__gnu")
_PIECES_EXAMINED = 8
_SENTINELS = 16  # bytes that a script may put around a list


def loops(program: Program, start: StartUp) -> Iterator[Finding]:
    trace = start.trace
    if trace.endless:
        pc, first, end, stride = trace.endless
        if area := program.area_at(first):
            edge = end if end % abs(stride) and abs(end - first) <= area.size + NEARBY else first
            mark = program.mark_at(edge, area)
            yield warning(
                "range-misaligned",
                f"start-up's loop over {area.name} never ends: it steps past {program.bound(end, area)}",
                f"{program.code_place(pc)} goes from {program.bound(first, area)} in steps of {abs(stride)} bytes, "
                "and stops only on equality",
                span=mark.span if mark else program.span_of(area),
                help=f"put `. = ALIGN({abs(stride)});` before both ends of the range",
            )
            return
    core_minds = not program.is_arm or program.attributes.get(ARCH) in _WITHOUT_UNALIGNED_ACCESS
    for pc, address, width, every_core_minds in trace.misaligned:
        copied = next((area for area in program.stored if area.needs_copy and area.lma == address), None)
        area = copied or program.area_at(address)
        is_bound = copied or any(
            run.start == address and run.end > address + width for run in start.copies + start.clears
        )
        if area and is_bound and (core_minds or every_core_minds) and (copied or program.marks_at(address)):
            yield warning(
                "range-misaligned",
                f"the {'load' if copied else 'run'} address of {area.name}, {program.bound(address, area)}, "
                f"is not a multiple of {min(width, 4)}",
                f"{program.code_place(pc)} reaches it {width} bytes at a time, which this core may refuse",
                span=program.span_of(area),
                help="end the section that is stored before it with `. = ALIGN(4);`"
                if copied
                else f"write `{area.name} : ALIGN(4)`, and put `. = ALIGN(4);` before the symbol",
            )
            return


def copies(program: Program, start: StartUp) -> Iterator[Finding]:
    bulk = [run for run in start.copies if program.area_at(run.start)]
    for area in program.stored:
        is_written = area.is_writable and any(run.start <= area.vma < run.end for run in bulk)
        gaps = start.uncopied(area) if area.needs_copy or is_written else []
        gaps = [(first, end) for first, end in gaps if any(area.data[first - area.vma : end - area.vma])]
        if gaps and (wrong := _wrong_copy(program, start, area)):
            yield _wrong_source(program, start, area, wrong)
        elif gaps and area.needs_copy and start.is_reset_code:
            yield from _not_copied(program, start, area, *gaps[0])
        elif area.needs_copy and area.is_code:
            yield from _run_too_soon(program, start, area)


def _wrong_copy(program: Program, start: StartUp, area: Area) -> Write | None:
    for run in start.copies:
        source = (run.source or 0) + area.vma - run.start
        if (
            run.start <= area.vma < run.end
            and run not in start.copies_of(area)
            and run.end - area.vma >= min(area.size, 8)
            and not area.is_overlay
            and program.marks_at(run.source or 0)
            and program.marks_at(run.start)
            and any(-NEARBY < source - other.lma < other.size + NEARBY for other in program.code)
            and program.image_bytes(source, area.size) != area.data
        ):
            return run
    return None


def _wrong_source(program: Program, start: StartUp, area: Area, run: Write) -> Finding:
    source = (run.source or 0) + area.vma - run.start
    there, mark = program.stored_at(source), program.mark_at(run.source or 0)
    assert mark
    what = "is past the image" if not there else f"is in {there.name}"
    if not area.needs_copy:
        hint = f"store {area.name} in flash with AT> and its region, and set {mark.name} = LOADADDR({area.name});"
    elif run.start < area.vma and program.area_at(run.start):
        hint = "one loop can copy two sections only if they are as far apart in the image as in RAM: merge them"
    else:
        hint = f"set {mark.name} = LOADADDR({area.name});"
    return warning(
        "data-wrong-source",
        f"start-up copies {area.name} from {source:#010x}, but it is stored at {area.lma:#010x}",
        start.describe(run, f"copies from {program.bound(run.source or 0)} to"),
        f"{source:#010x} {what}",
        span=mark.span or program.span_of(area),
        help=hint,
    )


def _not_copied(program: Program, start: StartUp, area: Area, first: int, end: int) -> Iterator[Finding]:
    shift = area.lma - area.vma
    memory = holder(program.banks, area.vma) or holder(program.regions, area.vma)
    if (memory and memory.is_rom) or area.is_overlay:
        return  # a second view of the flash, or an overlay, which may come from anywhere
    peers = [other for other in program.stored if other.lma - other.vma == shift and other.vma <= area.vma]
    near = [run for run in start.copies_of(area) if any(run.start < p.end and p.vma < run.end for p in peers)]
    is_proved = start.never_sets(first, end, area)
    if not is_proved:
        if program.uses_bound(first + shift) or not all(map(start.is_settled, near)):
            return
        if not near and any(program.uses_bound(other.lma) for other in peers):
            return
        if not near and program.uses_bound(area.vma) and program.uses_bound(area.end):
            return  # its load address may be worked out from another
        if program.mentions(first + shift):
            return
    if any(write.start <= first < write.end and write.end - write.start > 8 for write in start.trace.writes):
        return  # it is filled some other way
    is_part = end - first < area.size
    yield warning(
        "data-not-copied",
        f"{area.name} runs {program.memory_name(area.vma)}, but start-up never copies "
        + (f"{end - first} of its {area.size} bytes there" if is_part else "it there"),
        program.occupants(first, end),
        start.early_use(first, end),
        start.describe(near[0], "copies only") if near else "",
        "" if near or is_proved else f"nothing refers to its load address, {area.lma:#010x}",
        span=program.span_of(area),
        help=f"make the copied range take in {extent(first, end)}"
        if near
        else f"copy {area.size} bytes from LOADADDR({area.name}) = {area.lma:#010x} to {area.vma:#010x} before main",
    )


def _run_too_soon(program: Program, start: StartUp, area: Area) -> Iterator[Finding]:
    calls = [
        (pc, at) for pc, at in start.trace.early_uses if area.vma <= at < area.end and not area.vma <= pc < area.end
    ]
    later = [run for run in start.copies_of(area) if calls and run.start <= calls[0][1] < run.end]
    if later and (place := program.index.at(calls[0][1])) and not place.offset and place.symbol.type == c.STT_FUNC:
        yield warning(
            "run-before-copy",
            f"{place.symbol.name} is called before start-up has copied {area.name} to its run address",
            start.early_use(calls[0][1], calls[0][1] + 1),
            start.describe(later[0], "only later fills"),
            span=program.span_of(area),
            help=f"copy {area.name} first, or keep {place.symbol.name} in flash",
        )


def overruns(program: Program, start: StartUp) -> Iterator[Finding]:
    for run in start.copies:
        area = program.area_at(run.start)
        if not area or not area.needs_copy or run.end < area.end + 4 or run not in start.copies_of(area):
            continue
        for first, _, victim in start.zeroed:
            cleared = [clear for clear in start.clears if clear.start <= first < clear.end]
            source = first - run.start + (run.source or 0)
            if (
                run.start <= first < run.end
                and cleared
                and cleared[0].step < run.step
                and not program.stored_at(source)
            ):
                yield warning(
                    "data-overwritten",
                    f"start-up copies {run.end - run.start} bytes for {area.name}, which has {area.size}, "
                    f"and so writes over {victim.name} after clearing it",
                    start.describe(run, "copies to"),
                    span=program.span_of(area),
                    help="check the end of the range, and whether its length is in bytes or in words",
                )
                return
    for clear in start.trace.writes:
        if clear.value != 0 or clear.source is not None or clear.end - clear.start <= 8:
            continue
        run = next(run for run in start.clears if run.start <= clear.start < run.end)
        for area in (area for area in program.stored if area.needs_copy):
            first, end = max(run.start, area.vma), min(run.end, area.end)
            copied = [copy for copy in start.copies_of(area) if copy.start <= first < copy.end]
            spills = any(run.start <= zeroed < run.end for zeroed, _, _ in start.zeroed)
            is_undone = spills and first < end and copied and copied[0].step < clear.step
            if is_undone and any(area.data[first - area.vma : end - area.vma]):
                yield warning(
                    "data-overwritten",
                    f"start-up clears {end - first} bytes of {area.name} after copying it",
                    start.describe(run, "clears"),
                    program.occupants(first, end),
                    span=program.span_of(area),
                    help=f"move {area.name} out from between the ends of the cleared range",
                )
                return


def clears(program: Program, start: StartUp) -> Iterator[Finding]:
    if not start.is_reset_code or start.trace.endless or not start.uncleared:
        return
    loops = [
        run
        for run in start.clears
        if any(run.start <= first < run.end for first, _, _ in start.zeroed)
        if program.uses_bound(run.start) and program.uses_bound(run.end)
    ]
    for first, end, area in start.uncleared[:_PIECES_EXAMINED] if loops or program.runs_from_rom else ():
        if _is_left_dirty(program, start, loops, (first, end, area)):
            bounds = [mark for mark in _bounds(program, area) if mark.address <= first]
            name = program.section_name(first)
            is_short = bool(loops) or len(bounds) > 1 or program.is_orphan(area)
            yield warning(
                "bss-not-zeroed",
                f"{name} lies outside the range that start-up clears"
                if is_short
                else f"start-up never clears {area.name}",
                program.occupants(first, end),
                start.describe(loops[0], "clears only") if loops else "",
                f"it comes after {' and '.join(mark.name for mark in bounds)}" if bounds and not loops else "",
                start.early_use(first, end),
                span=program.span_of(area) or next((mark.span for mark in bounds), None),
                help="put `*(.bss .bss.* .sbss .sbss.* COMMON)` between the two ends of the range"
                if is_short
                else f"set {extent(area.vma, area.end)} to zero before main",
            )
            return


def _bounds(program: Program, area: Area) -> list[Mark]:
    marks = (mark for mark in program.marks if mark.home == area.name and mark.address <= area.end + _SENTINELS)
    return [mark for mark in marks if program.is_used(mark)]


def _is_left_dirty(program: Program, start: StartUp, loops: list[Write], piece: Piece) -> bool:
    first, end, area = piece
    is_read = any(first <= address < end for _, address in start.trace.early_uses)
    is_partly_cleared = any(run.start < area.end and area.vma < run.end for run in start.clears)
    if is_partly_cleared and not program.knows_inputs:
        return False  # the rest of the section may be a stack, or be meant to survive a reset
    if start.never_sets(*piece):
        return True
    if not all(map(start.is_settled, loops)):
        return False
    if any(run.start < area.end and area.vma < run.end for run in loops):
        return True
    bounds = _bounds(program, area)
    if any(mark.address >= end for mark in bounds) or program.uses_bound(area.size):
        return False
    if loops:
        return not (program.uses_bound(area.vma) and program.uses_bound(area.end)) or program.knows_inputs
    if any(program.uses_bound(other.end) for _, _, other in start.zeroed if other.end >= end):
        return False
    if program.uses_bound(area.vma) and any(other.vma < area.vma for _, _, other in start.zeroed):
        return False
    has_copied = any(other.needs_copy and not start.uncopied(other) for other in program.stored)
    is_unclaimed = (
        not bounds and has_copied and (program.is_orphan(area) or any(m.home == area.name for m in program.marks))
    )
    return program.knows_inputs and (len(bounds) > 1 or is_read or is_unclaimed)


def constructors(program: Program, start: StartUp) -> Iterator[Finding]:
    pieces = program.constructor_ranges() if start.is_reset_code else []
    for first, end, area in pieces:
        low, high = first, end
        for other in sorted(pieces, key=lambda piece: abs(piece[0] - first)):
            if other[0] <= high + _SENTINELS and low - _SENTINELS <= other[1]:
                low, high = min(low, other[0]), max(high, other[1])
        load_addresses = {other.lma for other in program.stored if other.needs_copy}
        bounds = [
            mark
            for mark in program.marks
            if max(low - _SENTINELS, min(area.vma, low)) <= mark.address <= high + _SENTINELS
            if (mark.home == area.name or mark.address not in load_addresses) and program.is_used(mark)
        ]
        before = [mark for mark in bounds if mark.address <= first]
        homes = {mark.home for mark in before} | {
            other.name for other in program.areas if other.vma <= high <= other.end
        }
        if before and (len(before) == 1 or any(mark.address >= end and mark.home in homes for mark in bounds)):
            continue
        if any(first <= address < end for _, address in start.trace.reads) or (not before and program.mentions(low)):
            continue
        size = program.word_size
        offsets = range(first - area.vma, end - area.vma, size)
        words = [int.from_bytes(area.data[offset : offset + size], "little") for offset in offsets]
        places = [(word & -2, program.index.at(word & -2)) for word in words if word and program.code_at(word & -2)]
        names = [program.name_at(at) for at, place in places if program.knows_inputs or (place and not place.offset)]
        if names := [name for name in names if not name.startswith(_RUN_TIME_HOOKS)]:
            yield warning(
                "constructors-not-run",
                f"start-up never calls the constructors in {program.section_name(first)}",
                f"it lists {', '.join(names[:4])}",
                f"it lies outside {before[0].name} to {before[-1].name}" if before else "nothing refers to its start",
                span=program.span_of(area),
                help="put `KEEP(*(SORT(.init_array.*))) KEEP(*(.init_array))` between the two ends of the list"
                if before
                else "call each pointer in it before main, as the C library's __libc_init_array does",
            )
            return
