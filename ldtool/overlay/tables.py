"""The tables that runtime/manager.c and GDB read."""

from __future__ import annotations

from struct import pack

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.link.objects import ObjectFile
from ldtool.link.reading import Reader
from ldtool.link.sections import InputSection, OutputSection
from ldtool.overlay.routines import Routine
from ldtool.script.overlay_plan import OverlayPlan

_WRITABLE = c.SHF_ALLOC | c.SHF_WRITE
_ROW_WORDS, _FRAME_WORDS, _NODE_SIZE = 4, 3, 8


class Tables:
    def __init__(self, plan: OverlayPlan, holder: ObjectFile, inputs: Reader) -> None:
        self.symbols, self.width = inputs.symbols, inputs.target.width
        word, segments = self.width.word_size, plan.segments
        self.tree = _describe_trees(plan)

        self.variables = holder.add_section(".data", c.SHT_PROGBITS, _WRITABLE, word)
        self.variables.size = word + len(segments) * _ROW_WORDS * word
        self._define("_novlys", self.variables, 0, 4)
        self._define("_ovly_table", self.variables, word, self.variables.size - word)

        self.constants = holder.add_section(".rodata", c.SHT_PROGBITS, c.SHF_ALLOC, word)
        self.constants.size = word + len(self.tree)
        self._define("__ovly_thread_hook", self.constants, 0, word)
        self._define("__ovly_tree", self.constants, word, len(self.tree))
        for segment in segments:
            self._define("ovly_segment_" + segment.name, self.constants, word + segment.number * _NODE_SIZE, 0)

        frames = holder.add_section(".bss", c.SHT_NOBITS, _WRITABLE, word)
        frames.size = plan.depth * _FRAME_WORDS * word
        self._define("__ovly_frames", frames, 0, frames.size)
        self._define("__ovly_frames_end", frames, frames.size, 0)

    def _define(self, name: str, section: InputSection, offset: int, size: int) -> None:
        symbol = self.symbols.mention(name)
        if symbol.is_live:
            message = f"{symbol.file or 'the script'} defines {name}, which --overlays defines too"
            raise LdtoolError(message, help="leave the program's own overlay manager out of the link")
        symbol.define(section, offset)
        symbol.type, symbol.size, symbol.file = c.STT_OBJECT if size else c.STT_NOTYPE, size, section.file

    def fill(self, outputs: list[OutputSection], thread_hook: Routine | None) -> None:
        rows = [word for output in outputs for word in (output.vma, output.size, output.lma, 0)]
        self.variables.replace(self.width.pack_words([len(outputs), *rows]))
        hook = thread_hook.section.address(thread_hook.start) | thread_hook.mode_bit if thread_hook else 0
        self.constants.replace(self.width.pack_words([hook]) + self.tree)


def _describe_trees(plan: OverlayPlan) -> bytes:
    """A `struct ovly_segment` for the root, which is on every path, and for each segment."""
    nodes = [(0, len(plan.segments), 0, 0)]
    for tree in plan.trees:
        for segment in tree.segments:
            if parent := segment.parent:
                nodes.append((parent.number, segment.last_descendant, parent.number + 1, parent.last_descendant))
            else:
                nodes.append((0, segment.last_descendant, tree.segments[0].number, tree.segments[-1].number))
    return b"".join(pack("<4H", *node) for node in nodes)
