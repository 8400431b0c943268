"""The engine's registers. A call into it costs far more than a register does, so they go in groups."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ctypes import addressof, byref, c_int, c_uint64, c_void_p
from functools import partial
from struct import Struct

from ldtool.emulator.native import library


class Registers:
    """Registers that are read or written together, in order, with one call."""

    def __init__(self, handle: c_void_p, numbers: Sequence[int]) -> None:
        count, layout = len(numbers), Struct(f"{len(numbers)}Q")
        values = (c_uint64 * count)()
        places = (c_void_p * count)(*range(addressof(values), addressof(values) + 8 * count, 8))
        arguments = (handle, byref((c_int * count)(*numbers)), byref(places), count)
        self._read: Callable[[], int] = partial(library().uc_reg_read_batch, *arguments)
        self._write: Callable[[], int] = partial(library().uc_reg_write_batch, *arguments)
        self._unpack: Callable[[], tuple[int, ...]] = partial(layout.unpack, values)
        self._pack: Callable[..., None] = partial(layout.pack_into, values, 0)

    def read(self) -> tuple[int, ...]:
        self._read()
        return self._unpack()

    def write(self, *values: int) -> None:
        self._pack(*values)
        self._write()
