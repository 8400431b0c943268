"""The banks as an SVG picture: ROM on the left, RAM on the right, and an arrow for each copy.

A bank is a stack of rows, lowest address first. Heights only hint at sizes, since a vector table must stay readable
beside a megabyte of code; the bar in the bank's heading is to scale. Overlays are stacked inside one frame, each as
wide as its share of the memory that they take turns in.
"""

from __future__ import annotations

from html import escape

from ldtool.image.numbers import rough_size
from ldtool.report.map_model import Bank, MemoryMap, Run, Stay, runs_of, stays_by_bank
from ldtool.report.map_text import share_used

_COLUMN, _GUTTER = 460, 200
_ADDRESS_WIDTH = 7  # of a character in the address margin
_HEADING, _ROW, _EXTRA_HEIGHT, _BETWEEN_BANKS = 44, 22, 56, 18
_MOST_ROWS = 32  # in a bank; past that, the smallest sections share rows
_SMALLEST_GAP = 64  # less is only padding


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{height:.0f}" rx="3" class="{style}"/>'


def _shortened(name: str, most: int) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


class _Column:
    def __init__(self, memory: MemoryMap, x: int) -> None:
        self.memory = memory
        self.x, self.y = x, 0.0
        self.left = x
        self.scale = max((section.size for section in memory.sections), default=0) or 1
        self.shapes: list[str] = []
        self.middles: dict[tuple[int, bool], float] = {}  # by section, and whether it is the stored copy

    def add_bank(self, bank: Bank, stays: list[Stay]) -> None:
        self._add_heading(bank)
        runs = runs_of(stays)
        self.left = self.x + _ADDRESS_WIDTH * len(f"{runs[-1].end if runs else 0:#010x}") + 10
        shown = {run.start for run in sorted(runs, key=self._importance)[-_MOST_ROWS:]}
        small: list[Run] = []
        cursor = bank.origin
        for run in runs:
            if run.start in shown:
                self._add_together(small)
                self._add_gap(cursor, run.start)
                self._add_run(run)
            else:
                small.append(run)
            cursor = run.end
        self._add_together(small)
        if runs and bank.size:
            self._add_gap(cursor, bank.origin + bank.size)
        self.y += _BETWEEN_BANKS if runs else 0

    def _importance(self, run: Run) -> tuple[bool, int]:
        return any(self.memory.sections[s.section].copied_from is not None for s in run.stays), run.end - run.start

    def _add_heading(self, bank: Bank) -> None:
        use = rough_size(bank.used)
        use += " used" if bank.size is None else f" of {rough_size(bank.size)}  {share_used(bank)}"
        self.shapes += [
            f"<g><title>{escape(bank.name)} at {bank.origin:#010x}: {bank.used:,} bytes used</title>",
            _text(self.x, self.y + 17, _shortened(bank.name, 24), "bank"),
            _text(self.x + _COLUMN, self.y + 17, use, "end"),
            _box(self.x, self.y + 25, _COLUMN, 8 if bank.size else 1, "track"),
        ]
        if bank.size and bank.used:
            width = max(min(bank.used / bank.size, 1) * _COLUMN, 2)
            self.shapes.append(_box(self.x, self.y + 25, width, 8, "over" if bank.used > bank.size else "level"))
        self.shapes.append("</g>")
        self.y += _HEADING

    def _add_row(self, start: int, name: str, size: int, style: str, height: float = _ROW, share: float = 1) -> float:
        """Returns the height of its middle."""
        middle, width = self.y + height / 2, self.x + _COLUMN - self.left
        self.shapes += [
            f'<g class="row"><title>{escape(name)}: {size:,} bytes at {start:#010x}</title>',
            _box(self.left, self.y + 1, max(width * share, 3), height - 2, style),
            _text(self.x, self.y + 15, f"{start:#010x}", "address"),
            _text(self.left + 8, middle + 4, _shortened(name, (width - 90) // 7)),
            _text(self.x + _COLUMN - 8, middle + 4, rough_size(size), "end"),
            "</g>",
        ]
        self.y += height
        return middle

    def _add_gap(self, start: int, end: int) -> None:
        if end - start >= _SMALLEST_GAP:
            self._add_row(start, "free", end - start, "free")

    def _add_together(self, runs: list[Run]) -> None:
        if len(runs) == 1:
            self._add_run(runs[0])
        elif runs:
            stays = [stay for run in runs for stay in run.stays]
            size = sum(run.end - run.start for run in runs)
            middle = self._add_row(runs[0].start, f"{len(stays):,} small sections", size, "several")
            self.middles |= {(stay.section, stay.is_stored_copy): middle for stay in stays}
        runs.clear()

    def _add_run(self, run: Run) -> None:
        top, extent, is_shared = self.y, run.end - run.start, len(run.stays) > 1
        if is_shared:
            self.shapes.append(
                _text(self.left + 8, top + 16, f"{len(run.stays)} sections share {rough_size(extent)}", "note")
            )
            self.y += _ROW
        for stay in run.stays:
            section = self.memory.sections[stay.section]
            name, style = section.name, section.kind
            if stay.is_stored_copy:
                name, style = name + " (stored copy)", style + " stored"
            height = _ROW + (0 if is_shared else _EXTRA_HEIGHT * (section.size / self.scale) ** 0.5)
            middle = self._add_row(stay.start, name, section.size, style, height, section.size / extent)
            self.middles[stay.section, stay.is_stored_copy] = middle
        if is_shared:
            self.shapes.append(
                _box(self.left - 3, top + 1, self.x + _COLUMN - self.left + 6, self.y - top + 1, "frame")
            )
            self.y += 4


def draw_banks(memory: MemoryMap) -> str:
    stays = stays_by_bank(memory.sections)
    has_both = len({bank.kind for bank in memory.banks}) > 1
    rom, ram = _Column(memory, 0), _Column(memory, _COLUMN + _GUTTER)
    for bank in sorted(memory.banks, key=lambda bank: (not bank.used, bank.origin)):
        (ram if bank.kind == "ram" and has_both else rom).add_bank(bank, stays.get(bank.name, []))
    # Each place as the gutter's edge beside it, its height, and the way into the gutter from there.
    places = {key: (_COLUMN + 4, y, 1) for key, y in rom.middles.items()}
    places |= {key: (_COLUMN + _GUTTER - 6, y, -1) for key, y in ram.middles.items()}
    arrows = {}
    for (index, is_stored_copy), (x, y, way) in places.items():
        if is_stored_copy:
            to_x, to_y, to_way = places[index, False]
            reach = _GUTTER // 2
            path = f"M{x} {y:.0f}C{x + way * reach} {y:.0f} {to_x + to_way * reach} {to_y:.0f} {to_x} {to_y:.0f}"
            section = memory.sections[index]
            style = "copy on-demand" if section.is_overlay else "copy"
            arrows[path] = f'<path class="{style}" d="{path}"><title>{escape(section.name)}</title></path>'
    head = '<marker id="head" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="5" markerHeight="5" orient="auto">'
    size = f"{2 * _COLUMN + _GUTTER + 4} {max(rom.y, ram.y):.0f}"
    opening = f'<svg id="banks" viewBox="0 0 {size}" role="img" aria-label="The banks and their sections">'
    return "\n".join(
        [opening, head + '<path d="M0 0L8 4L0 8z"/></marker>', *rom.shapes, *ram.shapes, *arrows.values(), "</svg>"]
    )
