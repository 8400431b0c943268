"""Banks of ROM and RAM. A bank gets its power-up contents a chunk at a time, so that a large one costs nothing."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Iterable
from typing import Final

from ldtool.board.model import BankSpec
from ldtool.diagnostics import LdtoolError
from ldtool.emulator.engine import Engine

JUNK: Final = 0xDE  # what RAM holds at power-up. In Thumb code it is an undefined instruction
ERASED: Final = 0xFF
_CHUNK: Final = 16 << 10


class Bank:
    def __init__(self, spec: BankSpec, view: memoryview, engine: Engine) -> None:
        self.spec = spec
        self.length = spec.length
        self.is_ram = spec.kind == "ram"
        self.fill = spec.fill if spec.fill is not None else JUNK if self.is_ram else ERASED
        self.view = view  # only what `prepare` has seen is meaningful
        self.is_enabled = not spec.enabled_by
        self.programmer: Callable[[int, int, int], None] | None = None  # takes stores to ROM: offset, size, value
        self.code_pages: set[int] = set()
        self._engine = engine
        self._prepared: dict[int, memoryview] = {}

    def enable(self) -> None:
        self.is_enabled = True

    def prepare(self, offset: int, size: int) -> None:
        first, last = offset // _CHUNK, (offset + size - 1) // _CHUNK
        if first == last and first in self._prepared:
            return
        for index in range(first, last + 1):
            if index not in self._prepared:
                chunk = self._prepared[index] = self.view[index * _CHUNK : (index + 1) * _CHUNK]
                chunk[:] = bytes([self.fill]) * len(chunk)

    def chunks_in_use(self) -> Iterable[memoryview]:
        return self._prepared.values()

    def read(self, offset: int, size: int) -> bytes:
        self.prepare(offset, size)
        return self.view[offset : offset + size].tobytes()

    def write(self, offset: int, data: bytes | memoryview) -> None:
        """Writes as a programmer or a debugger would, ROM included."""
        self.prepare(offset, len(data))
        self.view[offset : offset + len(data)] = data
        if self.code_pages:
            self.forget_code(offset, len(data))

    def forget_code(self, offset: int, size: int) -> None:
        start, page_size = self.spec.origin + offset, self._engine.page_size
        for page in range(start - start % page_size, start + size, page_size):
            if page in self.code_pages:
                first = max(page, start)
                self._engine.forget_code(first, min(page + page_size, start + size) - first)


def make_banks(specs: Iterable[BankSpec], engine: Engine) -> dict[str, Bank]:
    """Gives each bank host memory, and shows it to the engine in whole pages. Banks that share a page share it."""
    banks = {spec.name: Bank(spec, _allocate(spec, spec.length), engine) for spec in specs if spec.kind == "nand"}
    page_size = engine.page_size
    groups: list[list[BankSpec]] = []
    for spec in sorted((spec for spec in specs if spec.kind in ("rom", "ram")), key=lambda spec: spec.origin):
        if not groups or spec.origin // page_size > (groups[-1][-1].end - 1) // page_size:
            groups.append([])
        groups[-1].append(spec)
    for group in groups:
        start, end = group[0].origin // page_size * page_size, -(-group[-1].end // page_size) * page_size
        view = _allocate(group[0], end - start)
        engine.map(start, view)
        banks |= {spec.name: Bank(spec, view[spec.origin - start : spec.end - start], engine) for spec in group}
    return banks


def _allocate(spec: BankSpec, size: int) -> memoryview:
    try:
        return memoryview(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
    except OSError as error:
        raise LdtoolError(f"cannot set aside {size} bytes for {spec.name}: {error.strerror}") from None
