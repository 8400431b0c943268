"""`ldtool link --overlays PLAN`."""

from __future__ import annotations

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.link.extension import Extension
from ldtool.link.options import LinkOptions
from ldtool.link.reading import Reader
from ldtool.overlay.extension import OverlayTrees
from ldtool.overlay.manager import HOOKS
from ldtool.overlay.processor import Processor
from ldtool.script.overlay_plan import read_overlay_plan


def overlay_tree(options: LinkOptions) -> Extension:
    assert options.overlay_plan
    if options.relocatable or options.pie:
        other = "-r" if options.relocatable else "-pie"
        raise LdtoolError(f"--overlays needs a program at fixed addresses, so it cannot be used with {other}")
    options.undefined += HOOKS
    return OverlayTrees(read_overlay_plan(options.overlay_plan), _choose_processor)


def _choose_processor(inputs: Reader) -> Processor:
    if inputs.target.machine == c.EM_RISCV:
        from ldtool.targets.riscv.overlays import RiscVOverlays

        return RiscVOverlays(inputs.target, inputs.files)
    from ldtool.targets.arm.overlays import ArmOverlays

    return ArmOverlays(inputs.target, inputs.files, inputs.options)
