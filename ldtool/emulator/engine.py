"""The use of Unicorn, which translates and runs the firmware's instructions.

The engine knows nothing of the board: it asks `translate` about each page on first use, and hands every access to a
page that is not plain memory to `load` and `store`. Exceptions are never modelled inside a callback. The engine stops,
the core deals with the cause, and the engine starts again.

Time must be repeatable, so something has to count what runs. A Python hook on each block is twelve times slower than
none, and Unicorn's own `count=` four times. Its counting function is cheap, though, if it is hooked to blocks instead
of instructions. `_count_blocks` does that. It needs three private words of the engine, which it finds by their values
and not by their offsets; this is why the version of Unicorn is pinned. The counter is also the one safe way to stop
from a device: lowering the limit ends the run at the next block, with every register exact.

tests/emulator/test_engine.py has a test for each of the engine's traps that is worked around here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from ctypes import (
    addressof,
    byref,
    c_char,
    c_size_t,
    c_uint64,
    c_void_p,
    sizeof,
)
from functools import partial
from typing import Any, Final, NamedTuple, Protocol

from ldtool.board.cpus import Cpu
from ldtool.diagnostics import LdtoolError
from ldtool.emulator import native
from ldtool.emulator.registers import Registers

READ, WRITE, FETCH = 16, 17, 18  # kinds of access
CAN_READ, CAN_WRITE, CAN_RUN = 1, 2, 4
NOT_MEMORY: Final = -1  # a page translated to this goes through `load` and `store`

_ARM_REG_EPSR: Final = 121
_ARM_MODELS: Final = {"armv4t": 18, "armv5te": 0, "armv6-m": 7, "armv7-m": 8, "armv7e-m": 9, "armv8-m.main": 11}
_CPU_ARM_CORTEX_M7 = 10
_CODE_BUFFER: Final = 32 << 20
_WINDOW_SIZE: Final = 16 << 20
_FILLS_BETWEEN_FLUSHES: Final = 20_000  # the TLB only grows when it is flushed

Action = Callable[[], None]
# A hook returns nothing to carry on, or what to do once the engine has stopped at the hooked instruction.
CodeHook = Callable[[int], Action | None]
AccessHook = Callable[[int, int, int, int], Action | None]  # kind, address, size, value stored


class BusError(Exception):
    """Raised by memory or a device for an access that fails. `why` completes "read from 0x..., "."""

    def __init__(self, why: str) -> None:
        self.why = why


class Memory(Protocol):
    def translate(self, page: int, access: int) -> tuple[int, int]: ...
    def load(self, address: int, size: int) -> int: ...
    def store(self, address: int, size: int, value: int) -> None: ...


class Stop(NamedTuple):
    """Why the engine stopped before its blocks ran out."""

    kind: str  # exception, undefined, sleep, access or hook
    number: int = 0  # the exception, or the kind of access
    address: int = 0
    why: str = ""
    action: Action | None = None


_SLEEP: Final = Stop("sleep")
_UNDEFINED: Final = Stop("undefined")
_RETRANSLATE: Final = Stop("retranslate")
_EXCEPTIONS: Final = {number: Stop("exception", number) for number in range(32)}


class Engine:
    def __init__(self, cpu: Cpu) -> None:
        self._handle = c_void_p()
        self._uc = uc = native.library()
        if cpu.family == "riscv":
            architecture, mode = native.ARCH_RISCV, native.MODE_RISCV32 if cpu.bits == 32 else native.MODE_RISCV64
            model = 3 if cpu.fpu else 2  # SiFive's U and E cores
        else:
            architecture, mode = native.ARCH_ARM, native.MODE_THUMB if cpu.family == "cortex-m" else 0
            model = _CPU_ARM_CORTEX_M7 if cpu.name == "cortex-m7" else _ARM_MODELS[cpu.architecture]
        native.check(uc.uc_open(architecture, mode, byref(self._handle)))
        self._control(native.CTL_CPU_MODEL, model)
        self._control(native.CTL_TCG_BUFFER_SIZE, _CODE_BUFFER)
        self._control(native.CTL_UC_USE_EXITS, 1)  # or reaching the `until` address raises an exception
        self._control(native.CTL_TLB_TYPE, native.TLB_VIRTUAL)
        self.page_size = 4096 if cpu.family == "riscv" else 1024
        self.is_running = False
        self.blocks_run = 0  # in the last run
        self.inspect: Callable[[int, int], Iterable[tuple[int, CodeHook]]] = lambda address, size: ()
        self._memory: Memory | None = None
        self._mapped: list[tuple[int, int]] = []
        self._slots: dict[int, int] = {}  # each page's offset in the window
        self._slot_shifts: list[int] = []  # and the way back
        self._callbacks: dict[int, object] = {}  # by hook, kept from the collector
        self._code_hooks: dict[int, list[CodeHook]] = {}
        self._stale: list[tuple[int, int]] = []
        self._stop: Stop | None = None
        self._error: BaseException | None = None
        self._fills = 0
        self._sees_new_blocks = False
        self._start = c_uint64()
        self._budget = c_size_t()
        unused = c_uint64.from_param(0)
        self._emulate: Callable[[], int] = partial(
            uc.uc_emu_start, self._handle, self._start, unused, unused, self._budget
        )
        self._interrupt: Callable[[], int] = partial(uc.uc_emu_stop, self._handle)
        self._single: dict[int, Registers] = {}
        self._has_it_blocks = cpu.family == "cortex-m"
        self._it_state = self.registers([_ARM_REG_EPSR])
        self._hook(native.HOOK_TLB_FILL, native.OnFill(self._guarded(self._on_fill)))
        self._hook(native.HOOK_INTR, native.OnException(self._on_exception))
        self._hook(native.HOOK_EDGE_GENERATED, native.OnBlock(self._guarded(self._on_new_block)))
        self._at_reset = c_void_p()
        native.check(uc.uc_context_alloc(self._handle, byref(self._at_reset)))
        native.check(uc.uc_context_save(self._handle, self._at_reset))
        self._count_blocks()

    def close(self) -> None:
        if self._handle:
            self._uc.uc_context_free(self._at_reset)
            self._uc.uc_close(self._handle)
            self._handle.value = None

    def __del__(self) -> None:
        self.close()

    def reset(self) -> None:
        native.check(self._uc.uc_context_restore(self._handle, self._at_reset))
        self.forget_pages()

    def _count_blocks(self) -> None:
        """Finds the counter with a run that fails at once, and moves it from instructions to blocks."""
        address, count = 0x5AFE_C0D0, 0x1D70_01ED
        self._uc.uc_emu_start(self._handle, c_uint64(address), c_uint64(), c_uint64(), c_size_t(count))
        base, word = self._handle.value or 0, sizeof(c_size_t)
        limit = _find(base, c_size_t, count)
        self._limit, self.counter = c_size_t.from_address(limit), c_size_t.from_address(limit - word)
        self._refused_address = c_uint64.from_address(_find(limit - limit % 8, c_uint64, address))
        hook = c_size_t.from_address(limit - 2 * word)
        # In a hook, the function follows the range of addresses, which is 1 to 0 for "everywhere".
        function = c_void_p.from_address(_find(hook.value + 24, c_uint64, 1) + 16).value
        self._uc.uc_hook_del(self._handle, hook)
        native.check(self._uc.uc_hook_add(self._handle, byref(hook), native.HOOK_BLOCK, function, None, 1, 0))

    # Running

    def run(self, pc: int, blocks: int) -> Stop | None:
        """Runs at most `blocks` blocks, at least one. Bit 0 of `pc` selects Thumb."""
        if self._fills > _FILLS_BETWEEN_FLUSHES:
            self.forget_pages()
        if not self._sees_new_blocks:  # the engine reports none until one has run to its end
            self._hook_block(pc & ~1, self.page_size - (pc & ~1) % self.page_size)
        while self._stale:
            self._control(native.CTL_TB_REMOVE_CACHE, *map(c_uint64, self._stale.pop()))
        self._start.value, self._budget.value = pc, blocks
        self._stop = None
        self.is_running = True
        status = self._emulate()
        self.is_running = False
        counted, limit = self.counter.value, self._limit.value
        self.blocks_run = limit if counted > limit else counted
        if self._error:
            error, self._error = self._error, None
            raise error
        return self._why_stopped(status, counted > limit)

    def _why_stopped(self, status: int, is_spent: bool) -> Stop | None:
        stop = self._stop
        if status == native.ERR_INSN_INVALID:
            return _UNDEFINED
        if status == native.ERR_EXCEPTION and stop:  # a page was refused
            return stop._replace(address=self._refused_address.value)
        if status:
            native.check(status)
        if stop:
            return None if stop is _RETRANSLATE else stop
        return None if is_spent else _SLEEP

    def stop_within(self, blocks: int) -> None:
        """From a callback: ends the run after the current block and at most `blocks` more."""
        if (limit := self.counter.value + blocks) < self._limit.value:
            self._limit.value = limit

    def step(self, pc: int) -> Stop | None:
        """Runs one instruction, or one whole IT block."""
        has_begun = False

        def on_code() -> None:
            nonlocal has_begun
            if has_begun:
                self._halt(_RETRANSLATE)
            has_begun = True

        hook = self._hook(native.HOOK_CODE, native.OnCode(on_code))
        self.forget_code(pc & ~1, 2)
        try:
            return self.run(pc, 1)
        finally:
            self._unhook(hook)

    def _halt(self, stop: Stop) -> None:
        self._stop = stop
        self._interrupt()

    def _on_exception(self, _: int, number: int) -> None:
        self._halt(_EXCEPTIONS.get(number) or Stop("exception", number))

    # Registers

    def registers(self, numbers: Sequence[int]) -> Registers:
        return Registers(self._handle, numbers)

    def _register(self, number: int) -> Registers:
        return self._single.get(number) or self._single.setdefault(number, self.registers([number]))

    def get(self, number: int) -> int:
        return self._register(number).read()[0]

    def set(self, number: int, value: int) -> None:
        self._register(number).write(value)

    # Memory

    def attach(self, memory: Memory) -> None:
        """Once all memory has been mapped. Other pages take turns in a window, since RV32 has no spare address bits."""
        self._memory = memory
        gaps = (end for _, end in [(0, 0), *self._mapped] if end + _WINDOW_SIZE <= 1 << 32)
        free = [gap for gap in gaps if all(end <= gap or gap + _WINDOW_SIZE <= start for start, end in self._mapped)]
        if not free:
            raise LdtoolError("the board's memory must leave 16 MiB of the first 4 GiB of addresses free")
        self._window = free[0]
        on_load, on_store = native.OnLoad(self._on_load), native.OnStore(self._on_store)
        self._callbacks[0] = (on_load, on_store)
        self._load, self._store = memory.load, memory.store
        native.check(
            self._uc.uc_mmio_map(
                self._handle, c_uint64(self._window), c_uint64(_WINDOW_SIZE), on_load, None, on_store, None
            )
        )

    def map(self, address: int, buffer: memoryview) -> None:
        start = c_void_p(addressof(c_char.from_buffer(buffer)))
        rights = CAN_READ | CAN_WRITE | CAN_RUN
        self._mapped.append((address, address + len(buffer)))
        native.check(self._uc.uc_mem_map_ptr(self._handle, c_uint64(address), c_uint64(len(buffer)), rights, start))

    def forget_pages(self) -> None:
        """Makes the engine ask about every page again."""
        self._fills = 0
        self._control(native.CTL_TLB_FLUSH)

    def forget_code(self, address: int, size: int) -> None:
        """Drops translations of bytes within one page. The engine does not see what the host writes."""
        self._stale.append((address, address + size))
        if self.is_running:
            self.stop_within(0)

    def forget_all_code(self) -> None:
        self._control(native.CTL_TB_FLUSH)

    def _on_fill(self, _: int, page: int, access: int, result: Any) -> bool:
        if self._memory is None:
            return False
        self._fills += 1
        try:
            target, rights = self._memory.translate(page, access)
        except BusError as error:
            self._stop = Stop("access", access, page, error.why)
            return False
        result[0] = self._window + self._slot_for(page) if target == NOT_MEMORY else target, rights
        if access != FETCH:
            self._mend_it_state()
        return True

    def _slot_for(self, page: int) -> int:
        if page not in self._slots:
            if len(self._slots) * self.page_size == _WINDOW_SIZE:
                self._slots.clear()
                self._slot_shifts.clear()
                self.forget_pages()
            self._slots[page] = len(self._slots) * self.page_size
            self._slot_shifts.append(page - self._slots[page])
        return self._slots[page]

    def _mend_it_state(self) -> None:
        """A callback inside an IT block leaves the condition set, and the next block would obey it."""
        if self._has_it_blocks:
            self._it_state.write(1 << 24)

    def _on_load(self, _: int, offset: int, size: int) -> int:
        address = offset + self._slot_shifts[offset // self.page_size]
        try:
            return self._load(address, size)
        except BusError as error:
            self._halt(Stop("access", READ, address, error.why))
        except BaseException as failure:
            self._abandon(failure)
        return 0

    def _on_store(self, _: int, offset: int, size: int, value: int) -> None:
        address = offset + self._slot_shifts[offset // self.page_size]
        try:
            self._store(address, size, value)
        except BusError as error:
            self._halt(Stop("access", WRITE, address, error.why))
        except BaseException as failure:
            self._abandon(failure)

    # Hooks

    def hook_code(self, address: int, hook: CodeHook) -> bool:
        """Calls `hook` before the instruction at `address`, at no cost elsewhere. Says whether it is new there.

        Code that has been translated already must be forgotten. The engine cannot stop inside an IT block: there the
        action comes at the end of the block.
        """
        if address not in self._code_hooks:
            self._code_hooks[address] = []
            self._hook(native.HOOK_CODE, native.OnCode(partial(self._on_code, address)), address, address)
        hooks = self._code_hooks[address]
        if hook in hooks:
            return False
        hooks.append(hook)
        return True

    def unhook_code(self, address: int, hook: CodeHook) -> None:
        if hook in self._code_hooks.get(address, ()):
            self._code_hooks[address].remove(hook)

    def _on_code(self, address: int) -> None:
        try:
            for hook in reversed(self._code_hooks[address]):  # a debugger's come before the core's
                if action := hook(address):
                    self._stop_for(action, address)
                    return
        except BaseException as failure:
            self._abandon(failure)

    def _stop_for(self, action: Action, address: int) -> None:
        self.stop_within(0)
        self._halt(Stop("hook", address=address, action=action))

    def _on_new_block(self, _: int, block: Any) -> None:
        self._sees_new_blocks = True
        if self._hook_block(block[0].address, block[0].size):
            self._halt(_RETRANSLATE)

    def _hook_block(self, start: int, size: int) -> bool:
        added = [address for address, hook in self.inspect(start, size) if self.hook_code(address, hook)]
        if added:
            self._stale.append((start, start + size))
        return bool(added)

    def hook_accesses(self, hook: AccessHook, reads: bool, writes: bool, within: range | None = None) -> Action:
        """Calls `hook` before each load or store, which makes all of them slow. Returns what removes it again.

        Neither this nor the removal may be called while the engine runs.
        """

        def on_access(_: int, access: int, address: int, size: int, value: int) -> None:
            self._mend_it_state()
            if 0 <= (offset := address - self._window) < _WINDOW_SIZE:
                address = offset + self._slot_shifts[offset // self.page_size]
            if action := hook(access, address, size, value):
                self._stop_for(action, address)

        def remove() -> None:
            self._unhook(handle)
            memory, self._memory = self._memory, None  # a hook is only really gone after one more run
            self._flush_with_empty_run()
            self._memory = memory

        kinds = reads * native.HOOK_MEM_READ | writes * native.HOOK_MEM_WRITE
        handle = self._hook(
            kinds, native.OnAccess(self._guarded(on_access)), *((within[0], within[-1]) if within else ())
        )
        self.forget_pages()
        self.forget_all_code()
        return remove

    def _flush_with_empty_run(self) -> None:
        state = c_void_p()
        native.check(self._uc.uc_context_alloc(self._handle, byref(state)))
        self._uc.uc_context_save(self._handle, state)
        self.forget_pages()
        self.forget_all_code()
        self._uc.uc_emu_start(self._handle, c_uint64(), c_uint64(), c_uint64(), c_size_t(1))
        self._uc.uc_context_restore(self._handle, state)
        self._uc.uc_context_free(state)

    def _hook(self, kind: int, callback: object, first: int = 1, last: int = 0) -> int:
        handle = c_size_t()
        native.check(self._uc.uc_hook_add(self._handle, byref(handle), kind, callback, None, first, last))
        self._callbacks[handle.value] = callback
        return handle.value

    def _unhook(self, handle: int) -> None:
        self._uc.uc_hook_del(self._handle, c_size_t(handle))

    def _abandon(self, error: BaseException) -> None:
        """ctypes would swallow a callback's exception, so it is kept and raised again once the engine has stopped."""
        self._error = self._error or error
        self._interrupt()

    def _guarded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The busiest callbacks catch their own exceptions, to save this call."""

        def callback(*arguments: Any) -> Any:
            try:
                return function(*arguments)
            except BaseException as failure:
                self._abandon(failure)
                return 0

        return callback

    def _control(self, request: int, *arguments: int | c_uint64) -> None:
        native.check(self._uc.uc_ctl(self._handle, request | len(arguments) << 26 | 1 << 30, *arguments))


def _find(start: int, word: type[c_size_t] | type[c_uint64], value: int) -> int:
    for address in range(start, start + 4096, sizeof(word)):
        if word.from_address(address).value == value:
            return address
    raise LdtoolError("this build of the Unicorn engine is not the one that ldtool knows")
