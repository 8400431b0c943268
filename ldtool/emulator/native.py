"""Unicorn's C interface. Its Python binding takes longer to import than a short test takes to run."""

from __future__ import annotations

import os
import sys
from ctypes import (
    CFUNCTYPE,
    POINTER,
    PyDLL,
    Structure,
    c_bool,
    c_int,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from functools import cache
from importlib.machinery import PathFinder

from ldtool.diagnostics import LdtoolError

ARCH_ARM, ARCH_RISCV = 1, 8
MODE_THUMB, MODE_RISCV32, MODE_RISCV64 = 16, 4, 8
HOOK_INTR, HOOK_CODE, HOOK_BLOCK, HOOK_EDGE_GENERATED, HOOK_TLB_FILL = 1, 4, 8, 1 << 15, 1 << 17
HOOK_MEM_READ, HOOK_MEM_WRITE = 1 << 10, 1 << 11
CTL_UC_USE_EXITS, CTL_CPU_MODEL, CTL_TB_REMOVE_CACHE, CTL_TB_FLUSH = 4, 7, 9, 10
CTL_TLB_FLUSH, CTL_TLB_TYPE, CTL_TCG_BUFFER_SIZE = 11, 12, 13
TLB_VIRTUAL = 1
ERR_INSN_INVALID, ERR_EXCEPTION = 10, 21


class TlbEntry(Structure):
    _fields_ = (("target", c_uint64), ("rights", c_int))


class Block(Structure):
    _fields_ = (("address", c_uint64), ("instructions", c_uint16), ("size", c_uint16))


OnFill = CFUNCTYPE(c_bool, c_void_p, c_uint64, c_int, POINTER(TlbEntry))
OnException = CFUNCTYPE(None, c_void_p, c_uint32)
OnCode = CFUNCTYPE(None)  # the arguments would cost more to convert than most hooks take to run
OnBlock = CFUNCTYPE(None, c_void_p, POINTER(Block))
OnAccess = CFUNCTYPE(None, c_void_p, c_int, c_uint64, c_int, c_uint64)
OnLoad = CFUNCTYPE(c_uint64, c_void_p, c_uint64, c_uint32)
OnStore = CFUNCTYPE(None, c_void_p, c_uint64, c_uint32, c_uint64)


@cache
def library() -> PyDLL:
    spec = PathFinder.find_spec("unicorn")
    name = {"darwin": "libunicorn.2.dylib", "win32": "unicorn.dll"}.get(sys.platform, "libunicorn.so.2")
    try:
        loaded = PyDLL(os.path.join(os.path.dirname(spec.origin), "lib", name) if spec and spec.origin else name)
    except OSError as error:
        raise LdtoolError(f"cannot load the Unicorn engine: {error}", help="pip install unicorn==2.1.4") from None
    if loaded.uc_version(None, None) >> 8 != 0x020104:
        raise LdtoolError("ldtool boot needs version 2.1.4 of the Unicorn engine", help="pip install unicorn==2.1.4")
    loaded.uc_ctl.argtypes = [c_void_p, c_int]  # the rest are variadic, which Apple's ARM ABI passes differently
    loaded.uc_hook_add.argtypes = [c_void_p, c_void_p, c_int, c_void_p, c_void_p, c_uint64, c_uint64]
    return loaded


def check(status: int) -> None:
    if status:
        raise LdtoolError(f"the Unicorn engine failed with error {status}")
