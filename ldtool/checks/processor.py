"""Whether the code suits the core, and start-up prepares the core for the code."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.checks.program import ARCH, BANK_STEP, PROFILE, RISCV_ARCH, Program, warning
from ldtool.checks.start_up import StartUp
from ldtool.diagnostics import Finding
from ldtool.elf import constants as c
from ldtool.elf.attributes import Value
from ldtool.elf.instructions import riscv_instructions

_CORTEX_M_CODE_END = 0x20000000  # external flash lies above it
_CPACR, _MSTATUS, _GP = 0xE000ED88, 0x300, 3
_THUMB2, _DSP, _V8 = "Armv7-M's Thumb-2 instructions", "Armv7E-M's DSP instructions", "Armv8-M's instructions"
_V5, _V6, _V7 = "Armv5's instructions", "Armv6's instructions", "Armv7's instructions"
_M_PROFILE = {10: {_THUMB2}, 13: {_THUMB2, _DSP}, 16: {_V8}, 17: {_THUMB2, _DSP, _V8}, 21: {_THUMB2, _DSP, _V8}}
_ARCHITECTURES = {"armv4t": 2, "armv5te": 5, "armv6-m": 12, "armv7-m": 10, "armv7e-m": 13, "armv8-m.main": 17}


def features(attributes: dict[int, Value], is_arm: bool) -> set[str]:
    """What code with these attributes may use, beyond the least core of its family."""
    if not is_arm:
        arch = attributes.get(RISCV_ARCH)
        words = arch[4:].decode("ascii", "replace").split("_") if isinstance(arch, bytes) else []
        return _extensions("".join(word[:1] for word in words))
    number = attributes.get(ARCH, 0)
    assert isinstance(number, int)
    if attributes.get(PROFILE) == ord("M"):
        return _M_PROFILE.get(number, set())
    return {name for name, least in ((_V5, 3), (_V6, 6), (_V7, 10)) if number >= least}


def _extensions(letters: str) -> set[str]:
    return {f"the {letter.upper()} extension" for letter in letters if letter in "mafdc"}


def board_core(program: Program, start: StartUp) -> Iterator[Finding]:
    if not program.board:
        return
    cpu = program.board.cpu
    family = "riscv" if not program.is_arm else "cortex-m" if program.is_cortex_m else "arm"
    is_known = not program.is_arm or PROFILE in program.attributes or ARCH in program.attributes
    if (family != cpu.family and (is_known or cpu.family == "riscv")) or program.word_size * 8 != cpu.bits:
        kinds = {"riscv": f"a {program.word_size * 8}-bit RISC-V core", "cortex-m": "a Cortex-M", "arm": "Arm state"}
        missing = {kinds[family]}
    elif cpu.family == "riscv":
        missing = features(program.attributes, False) - _extensions(cpu.extensions)
    else:
        own: dict[int, Value] = {ARCH: _ARCHITECTURES[cpu.architecture], PROFILE: ord("M") * program.is_cortex_m}
        missing = features(program.attributes, True) - features(own, True)
        missing |= {"an FPU"} if program.attributes.get(10) and not cpu.fpu else set()
    if missing:
        yield warning(
            "wrong-core",
            f"the program is built for {' and '.join(sorted(missing))}, but {program.board.name} has a {cpu.name}",
            help=f"compile and link everything with -m{'arch' if cpu.family == 'riscv' else 'cpu'}={cpu.name}",
        )


def arm_state(program: Program, start: StartUp) -> Iterator[Finding]:
    if not program.is_cortex_m or not program.attributes.get(8):
        return
    for symbol in program.symbols:
        is_even = symbol.type == c.STT_FUNC and symbol.size and not symbol.value & 1 and program.code_at(symbol.value)
        if is_even and any(other.value == symbol.value and other.name[:2] == "$a" for other in program.symbols):
            yield warning(
                "wrong-core",
                f"{symbol.name} is Arm-state code, and a Cortex-M runs only Thumb",
                f"it comes from {origin[1]}" if (origin := program.input_at(symbol.value)) else "",
                help="give the same -mcpu and -mthumb when compiling and linking, so that gcc picks its libraries",
            )
            return


def float_unit(program: Program, start: StartUp) -> Iterator[Finding]:
    """Only where the core itself starts the program, since a bootloader may leave the unit on."""
    trace, first = start.trace, program.first_stored
    if not trace.first_float or not first or first.lma % BANK_STEP or not program.runs_from_rom:
        return
    step, pc = trace.first_float
    if start.table and start.table.lma == first.lma < _CORTEX_M_CODE_END:
        is_on = any(write.start >> 2 == _CPACR >> 2 and write.step < step for write in trace.writes)
        register, hint = "CPACR", f"set bits 20 to 23 of CPACR ({_CPACR:#x}) first thing after reset"
    else:
        is_on = program.is_arm or not start.is_reset_code or any(csr == _MSTATUS for _, csr, _ in trace.control_writes)
        register, hint = "mstatus.FS", "set bit 13 of mstatus first thing after reset"
    if not is_on:
        message = f"{program.code_place(pc)} uses the FPU before anything has enabled it in {register}"
        yield warning("fpu-off", message, help=hint)


def global_pointer(program: Program, start: StartUp) -> Iterator[Finding]:
    if program.is_arm or not start.is_reset_code or start.trace.r[_GP] is not None:
        return
    from ldtool.checks.sweep import GLOBAL_POINTER

    mark = next((mark for mark in program.marks if mark.name == GLOBAL_POINTER), None)
    if not mark:
        return
    users = []
    for area in program.code:
        for pc, w in riscv_instructions(area.vma, area.data):
            opcode, writes_gp, reads_gp = w & 127, w >> 7 & 31 == _GP, w >> 15 & 31 == _GP
            is_move = w & 0xF003 == 0x8002 and w & 0x7C
            if writes_gp and (is_move or opcode in (0x17, 0x37) or (opcode == 0x13 and not reads_gp)):
                if _is_in_function(program, pc, or_label=True):
                    return
            elif reads_gp and opcode in (0x03, 0x13, 0x23):
                users.append((pc, writes_gp and opcode == 0x13))
    loads_itself = next((pc for pc, is_circular in users if is_circular), None)
    user = next((pc for pc, is_circular in users if not is_circular and _is_in_function(program, pc)), None)
    if user is not None:
        yield warning(
            "gp-not-set",
            f"the link made code reach data through gp, but nothing loads gp with {GLOBAL_POINTER}",
            f"{program.code_place(user)} is the first to use it",
            f"{program.code_place(loads_itself)} was itself shortened to load gp from gp" if loads_itself else "",
            span=mark.span,
            help=f"start with `.option push; .option norelax; la gp, {GLOBAL_POINTER}; .option pop`",
        )


def _is_in_function(program: Program, pc: int, or_label: bool = False) -> bool:
    place = program.index.at(pc)
    return place.symbol.type == c.STT_FUNC or (or_label and not place.symbol.type) if place else or_label
