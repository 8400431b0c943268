"""Whether the stack and each section are in memory of the right kind."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.checks.program import BANK_STEP, NEARBY, RISCV_ARCH, Area, Memory, Program, extent, holder, warning
from ldtool.checks.start_up import StartUp
from ldtool.diagnostics import Finding

_CORTEX_M_SRAM = range(0x20000000, 0x40000000)  # in the architecture's memory map
_APART = 1 << 18  # flash and RAM start at least this far from each other
_SLACK = 16  # how far below the end of its array a stack may start


def stack(program: Program, start: StartUp) -> Iterator[Finding]:
    trace = start.trace
    top = trace.stack_top
    if trace.wiped_return:
        pc, address = trace.wiped_return
        area = program.area_at(address)
        yield warning(
            "stack-cleared",
            f"start-up clears the stack while it is using it, so {program.name_at(pc)} returns to address 0",
            f"{program.code_place(pc)} clears {address:#010x}, where a return address is saved",
            span=program.span_of(area) if area else None,
            help="move the stack out of the cleared range, or clear it before the first call",
        )
    mark = None if top is None else program.mark_at(top)
    if top is None or not (trace.stack_is_exact or (top and mark)):
        return
    name, span = program.bound(top), mark.span if mark else None
    top &= -4 if program.is_cortex_m else -1  # the core drops these bits
    arch = program.attributes.get(RISCV_ARCH)
    alignment = 4 if not program.is_arm and isinstance(arch, bytes) and arch[4:5] == b"e" else 8
    if reason := _why_not_ram(program, top):
        yield warning(
            "stack-outside-ram",
            f"the stack grows down from {name}, {reason}",
            span=span,
            help="start it at the end of RAM: ORIGIN + LENGTH of that region",
        )
    elif top % alignment and not trace.realigns_stack:
        yield warning(
            "stack-misaligned",
            f"the initial stack pointer, {name}, is not a multiple of {alignment}",
            "the ABI requires that, and 64-bit arguments to functions such as printf are misread without it",
            span=span,
            help=f"start the stack at a multiple of {8 if program.is_arm else 16}; it need not leave a word free",
        )
    elif mark and (area := program.area_at(top - 1)) and area.is_writable:
        is_variables = area.needs_copy or any(first < top <= end for first, end, _ in start.zeroed)
        place = program.index.at(top - 1) if is_variables else None
        if place and place.offset + _SLACK < place.symbol.size:
            yield warning(
                "stack-overlaps-data",
                f"the stack grows down from {name}, which is inside {place.symbol.name} in {area.name}",
                f"{area.name} is at {extent(area.vma, area.end)}",
                span=span,
                help="start the stack above the last variable, such as at the end of RAM",
            )


def _why_not_ram(program: Program, top: int) -> str:
    """A script need not declare all the RAM that there is, so without a board only a few places are surely wrong."""
    below = top - 1 & program.mask
    memory = holder(program.banks or program.regions, below)
    if memory:
        return f"which is in read-only {memory}" if memory.is_rom and program.runs_from_rom else ""
    if program.banks and program.boot_area and program.boot_area.vma == program.boot_area.lma:  # else an MMU maps it
        rams = ", ".join(str(bank) for bank in program.banks if not bank.is_rom)
        return f"where the board has no memory: its RAM is {rams}"
    above = holder(program.regions, top)
    if above and top % BANK_STEP == 0 and not above.is_rom and program.area_at(top):
        return f"which is the start of {above.name}, so it leaves the region at once"
    return "which is no address in RAM" if top == 0 and program.is_cortex_m else ""


def placement(program: Program, start: StartUp) -> Iterator[Finding]:
    zeroed = {area for _, _, area in start.zeroed}  # other space may only name a device's registers
    boot = program.boot_area.lma if program.boot_area else 0
    for area in program.areas:
        if not (program.banks or area.needs_copy or (area.data and abs(area.lma - boot) >= _APART)):
            continue
        if area.data and (overflow := _overflow(program, area)):
            yield overflow
        elif program.banks and (area.data or area in zeroed) and (outside := _outside_board(program, area)):
            yield outside
        elif area.data and area.lma == area.vma and _is_lost_at_power_on(program, start, area):
            is_blank = not any(area.data)
            yield warning(
                "stored-in-ram",
                f"{area.name} is stored only in RAM ({program.memory_name(area.lma)}), so flashing does not set it",
                program.occupants(area.vma, area.end),
                f"a raw image also has to span the gap up to {area.end:#010x}",
                span=program.span_of(area),
                help=f"it is all zeros: if it needs no contents, write `{area.name} (NOLOAD) :`"
                if is_blank
                else "store it in flash with AT> and that region's name, and have start-up copy it",
            )


def _overflow(program: Program, area: Area) -> Finding | None:
    end = area.lma + area.size
    for memories in ([] if program.board and program.board.bootstrap else program.banks, program.regions):
        memory = holder(memories, area.lma)
        if not memory and area.needs_copy and any(other.lma + other.size == area.lma for other in program.stored):
            memory = holder(memories, area.lma - 1)
        if memory and not holder(memories, end - 1) and (area.needs_copy or memories is program.banks):
            return warning(
                "image-too-large",
                f"the stored copy of {area.name} ends {end - memory.end} bytes past the end of {memory.name}",
                f"it is stored at {extent(area.lma, end)}, and the memory is {memory}",
                span=program.span_of(area),
                help="make the program smaller"
                + (f"; with `AT> {memory.name}` the link checks this" * area.needs_copy),
            )
    return None


def _outside_board(program: Program, area: Area) -> Finding | None:
    assert program.board
    places = [("runs", area.vma)] if area.needs_copy or area.lma == area.vma else []  # else an MMU maps it
    if area.data and area.lma != area.vma and not program.board.bootstrap:
        places.append(("is stored", area.lma))
    for verb, address in places:
        if not (holder(program.banks, address) and holder(program.banks, address + area.size - 1)):
            return warning(
                "outside-memory",
                f"{area.name} {verb} at {extent(address, address + area.size)}, "
                f"which {program.board.name} does not have",
                "it has " + ", ".join(map(str, program.banks)),
                span=program.span_of(area),
                help="make the script's MEMORY agree with the board",
            )
    return None


def _is_lost_at_power_on(program: Program, start: StartUp, area: Area) -> bool:
    boot = program.boot_area
    if not boot or abs(area.lma - boot.lma) < _APART or not start.is_reset_code:
        return False
    if copies := [run for run in start.copies if run.start == area.vma]:
        is_onto_itself = all(run.source == run.start and run.end >= area.end for run in copies)
        return is_onto_itself and bool(program.marks_at(area.vma) and rom_at(program, boot.lma))
    if not program.runs_from_rom:
        return False
    if bank := holder(program.banks, area.lma):
        return not bank.is_rom
    region = holder(program.regions, area.lma)
    if region and (region.is_rom or region is holder(program.regions, boot.lma)):
        return False
    in_ram = [other.vma for other in program.areas if other.needs_copy] + [piece[0] for piece in start.zeroed[:1]]
    if region and any(holder(program.regions, vma) is region for vma in in_ram):
        return True
    if program.is_cortex_m and area.lma in _CORTEX_M_SRAM and boot.lma < _CORTEX_M_SRAM.start:
        return True
    is_far = abs(area.lma - boot.lma) >= BANK_STEP
    is_buffer = area.is_writable and area.size > _SLACK and not any(area.data)
    return is_far and (is_buffer or any(abs(area.lma - vma) < NEARBY for vma in in_ram))


def rom_at(program: Program, vma: int) -> Memory | None:
    memory = holder(program.banks, vma) or holder(program.regions, vma)
    return memory if memory and memory.is_rom else None


def variables_in_rom(program: Program, start: StartUp) -> Iterator[Finding]:
    """Many tables lack `const` and are never written, so it takes a store to show the mistake."""
    for area in program.areas:
        rom = rom_at(program, area.vma) if area.is_writable and program.runs_from_rom else None
        for trace in program.traces_that_use(area, start.trace) if rom else ():
            for write in trace.writes:
                if trace.is_device(write.start):
                    break  # it may be the flash controller
                if rom and area.vma <= write.start < area.end:
                    yield warning(
                        "writable-in-rom",
                        f"{area.name} is in read-only {rom.name}, so writing to {program.name_at(write.start)} "
                        "has no effect",
                        f"{program.code_place(write.pc)} writes it",
                        span=program.span_of(area),
                        help="put it with the rest of .data, which runs in RAM and is copied there",
                    )
                    return
