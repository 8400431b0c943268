"""Which processor a link is for."""

from __future__ import annotations

from collections.abc import Callable

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.link.plan import Plan
from ldtool.link.search import Machine
from ldtool.link.target import Target

_ARM = (c.EM_ARM, 32)


def _named(name: str) -> Machine | None:
    """The machine of an emulation or an output format."""
    if "riscv" in name:
        return c.EM_RISCV, 32 if "32" in name else 64
    return _ARM if "arm" in name else None


def choose_target(plan: Plan, first_input: Callable[[], Machine | None]) -> Target:
    options = plan.options
    formats = [command for command in plan.commands if command.keyword == "OUTPUT_FORMAT"]
    output_format = options.output_format or (formats[0].names[0] if formats else "")
    emulated, formatted = _named(options.emulation), _named(output_format)
    if emulated and formatted and emulated[0] == formatted[0]:
        emulated = formatted  # within one processor, the format decides the width
    machine, bits = emulated or formatted or first_input() or _ARM
    target: Target
    if machine == c.EM_RISCV:
        from ldtool.targets.riscv.target import RiscV

        target = RiscV(options, plan.report, bits)
    else:
        from ldtool.targets.arm.target import Arm

        target = Arm(options, plan.report)
    if output_format and output_format not in target.formats:
        span = None if options.output_format else formats[0].span
        hint = "link to ELF, then convert it with `ldtool objcopy`" if "elf" not in output_format else ""
        raise LdtoolError(f"output format {output_format} is not supported for {target.name}", span=span, help=hint)
    for command in plan.commands:
        if command.keyword == "OUTPUT_ARCH" and not command.names[0].lower().startswith(target.architectures):
            raise LdtoolError(
                f"the script is for {command.names[0]}, but this link is for {target.name}", span=command.span
            )
    return target
