"""Following a program from reset, with no board.

What start-up does to memory depends only on constants in the image, so it can be worked out here, whatever its symbols
are called and whether it uses loops, tables or memcpy. This is a processor whose values may be unknown (None), as is
anything read from a device or from memory that nothing wrote.

- A loop whose third trip repeats its second, with every address a step further on, is skipped to its end. So the cost
  does not grow with the data.
- A test of an unknown value is guessed. A function that needs many guesses, or has an instruction that is not modelled,
  is abandoned, and its caller goes on. From then on the trace is no longer exact: what it saw is still what that code
  does, but what it did not see may yet have happened.
"""

from __future__ import annotations

from collections.abc import Callable

from ldtool.checks.program import Area, Program

Number = int | None
EQUAL, BELOW, AT_MOST, LESS, NOT_GREATER = range(5)  # the middle two are unsigned, and the last two signed
_TEST, _LOAD, _STORE = range(3)
# (pc, kind, width or relation, address or left operand, value or right operand, source of the value or outcome)
_Event = tuple[int, int, int, int, Number, Number]

_FOR_EVER = 1 << 64
_GUESSES_IN_A_FUNCTION = 4
_BORROWED_STACK = 0xDEAD0000  # stands in for a stack that some loader has set up
_FRAME_ROOM, _STACK_ROOM = 1024, 16384


class Lost(Exception):
    """The code cannot be followed from here."""


class Halted(Exception):
    """The program waits here, or hands over to a debugger."""


class Write:
    """Memory written in one go: copied from `source`, or else set to `value` if that is known."""

    __slots__ = ("end", "pc", "source", "start", "step", "value")

    def __init__(self, step: int, pc: int, start: int, end: int, source: Number, value: Number) -> None:
        self.step, self.pc, self.start, self.end, self.source, self.value = step, pc, start, end, source, value

    def copy(self) -> Write:
        return Write(self.step, self.pc, self.start, self.end, self.source, self.value)


class Machine:
    def __init__(self, program: Program) -> None:
        self.program, self.mask = program, program.mask
        self.execute: Callable[[Machine], None]
        self.scratch: tuple[int, ...]  # the registers that a call may change
        if program.is_arm:
            from ldtool.checks.trace import thumb

            self.execute, self.sp, self.link, self.scratch = thumb.execute, 13, 14, thumb.SCRATCH
        else:
            from ldtool.checks.trace import riscv

            self.execute, self.sp, self.link, self.scratch = riscv.execute, 2, 1, riscv.SCRATCH
        self.r: list[Number] = [None] * 32
        self.sources: list[Number] = [None] * 32  # the address that each register was loaded from
        self.r[self.sp] = _BORROWED_STACK
        self.pc = self.at = self.steps = 0  # `at` is the instruction under way; `pc` has ARM's Thumb bit
        self.is_exact = self.enters_calls = True

        self.writes: list[Write] = []
        self.reads: list[tuple[int, int]] = []  # (pc, address)
        self.early_uses: list[tuple[int, int]] = []  # exact reads of, and jumps to, memory that nothing had written
        self.misaligned: list[tuple[int, int, int, bool]] = []  # (pc, address, width, whether every core minds)
        self.endless: tuple[int, int, int, int] | None = None  # a loop that steps over its end: (pc, at, end, stride)
        self.control_writes: list[tuple[int, int, Number]] = []  # RISC-V's: (pc, register, value)
        self.first_float: tuple[int, int] | None = None  # (step, pc), if the trace was exact until then
        self.wiped_return: tuple[int, int] | None = None  # (pc, where the return address was saved)
        self.stack_top: Number = None  # of the last stack that the program set up and used
        self.new_stack: Number = None  # of one that it has yet to use
        self.stack_is_exact = self.realigns_stack = False
        self.stack_step = -1  # when sp was last set
        self.borrows_stack = False  # it pushed or returned before it had a stack of its own
        self.handed_on: set[Number] = set()  # the arguments of calls that could not be followed
        self.doubts: list[int] = []  # the steps at which code was left unfollowed

        self._used_stacks: list[int] = []
        self._cells: dict[int, tuple[int, Number]] = {}  # address: (width, value)
        self._ranges: list[Write] = []
        self._frames: list[tuple[int, list[Number], int]] = []  # return address, registers, guesses until then
        self._events: list[_Event] = []
        self._trips: dict[int, list[tuple[int, list[Number], list[Number]]]] = {}
        self._guessed: dict[int, int] = {}
        self._guesses = 0
        self._forks: list[tuple[int, list[Number]]] = []
        self._code: Area | None = None

    def run(self, steps: int) -> bool:
        """Says whether there is more to follow."""
        limit = self.steps + steps
        while self.steps < limit:
            self.steps += 1
            try:
                self.execute(self)
            except Halted:
                return False
            except Lost:
                self.doubt()
                if not self._frames:
                    return False
                self.pc, self.r[:], self._guesses = self._frames.pop()
                self._after_unseen_call()
        return True

    def explore(self, start: int, steps: int) -> None:
        """Follows each branch of one function, knowing nothing of its arguments or of variables."""
        self.is_exact = self.enters_calls = False
        self._forks.append((start, self.r[:]))
        while self.steps < steps and self.take_other_branch():
            self.run(steps - self.steps)

    def take_other_branch(self) -> bool:
        """Goes back to the last guess in the outermost function, if there is one."""
        if not self._forks:
            return False
        self.pc, self.r[:] = self._forks.pop()
        self.doubt()
        self._cells.clear()
        self._frames.clear()
        return True

    def is_device(self, address: int) -> bool:
        on_stack = any(0 < top - address < _STACK_ROOM for top in (self.stack_top or 0, _BORROWED_STACK))
        return not on_stack and not self.program.area_at(address)

    # What instructions do

    def fetch(self, address: int) -> int:
        area = self._code
        if area is None or not area.vma <= address < area.end:
            area = self._code = self.program.code_at(address)
            if area is None or area.is_overlay:
                self._code = None
                raise Lost
            if area.needs_copy and self.is_exact and not any(w.start <= address < w.end for w in self.writes):
                self.early_uses.append((self.at, address))
        self.at = address
        return int.from_bytes(area.data[address - area.vma : address - area.vma + 4], "little")

    def doubt(self) -> None:
        self.doubts.append(self.steps)
        self.is_exact = False

    def call_host(self, result: int) -> None:
        """Semihosting, which may fill in memory too."""
        self.set(result, None)
        self.is_exact = False

    def set(self, register: int, value: Number) -> None:
        self.r[register] = None if value is None else value & self.mask
        self.sources[register] = None

    def set_stack(self, value: Number) -> None:
        """For a value that is not simply the old one plus a constant."""
        if value is None:
            value = _BORROWED_STACK
        elif not any(0 <= top - value < _FRAME_ROOM for top in self._used_stacks):
            self.new_stack = None if 0 <= _BORROWED_STACK - value < _FRAME_ROOM else value & self.mask
        else:
            self.realigns_stack |= not value % 8 and 0 < (self.r[self.sp] or 0) - value < 16
        self.stack_step = self.steps
        self.set(self.sp, value)

    def use_stack(self) -> None:
        if self.new_stack is not None:
            self.stack_top, self.new_stack, self.stack_is_exact = self.new_stack, None, self.is_exact
            self._used_stacks.append(self.stack_top)
        self.borrows_stack |= self.stack_top is None and self.is_exact

    def use_float(self) -> None:
        if self.is_exact and not self.first_float:
            self.first_float = (self.steps, self.at)

    def load(
        self,
        register: int,
        address: Number,
        width: int,
        signed: bool = False,
        strict: bool = False,
        is_literal: bool = False,
    ) -> None:
        value = None
        if address is not None:
            address &= self.mask
            if address % min(width, 4):
                self.misaligned.append((self.at, address, width, strict))
            value = self._read(address, width)
            self.reads += [(self.at, address)] * (not is_literal)
            self._events.append((self.at, _LOAD, width, address, None, None))
            if signed and value is not None and value >> 8 * width - 1:
                value = value - (1 << 8 * width) & self.mask
        self.r[register], self.sources[register] = value, address

    def store(self, register: int, address: Number, width: int, strict: bool = False) -> None:
        if address is None:
            self.doubt()
            return
        address &= self.mask
        if address % min(width, 4):
            self.misaligned.append((self.at, address, width, strict))
        value, source = self.r[register], self.sources[register]
        value = None if value is None else value & (1 << 8 * width) - 1
        for byte in range(address & -4, address + width):
            if byte in self._cells and byte + self._cells[byte][0] > address:
                self._cells[byte] = (self._cells[byte][0], None)
        self._cells[address] = (width, value)
        self.writes.append(Write(self.steps, self.at, address, address + width, source, value))
        self._events.append((self.at, _STORE, width, address, value, source))

    def _read(self, address: int, width: int) -> Number:
        cells, program = self._cells, self.program
        if address in cells:
            return cells[address][1] if cells[address][0] == width else None
        if address & -4 in cells or address & -2 in cells:
            return None
        for write in reversed(self._ranges):
            if write.start <= address < write.end:
                if not self.is_exact or write.source is None:
                    return 0 if self.is_exact and write.value == 0 else None
                address += write.source - write.start
                break
        area = program.area_at(address)
        if area and area.data and not area.needs_copy:
            is_stale = area.is_writable and not area.is_code and not self.is_exact and not program.runs_from_rom
            data = b"" if is_stale else area.data[address - area.vma : address - area.vma + width]
        else:
            data = program.image_bytes(address, width)
            if area and self.is_exact:
                self.early_uses.append((self.at, address))
            if area and area is self._code:  # a literal
                data = area.data[address - area.vma : address - area.vma + width]
        return int.from_bytes(data, "little") if len(data) == width else None

    def call(self, target: Number, return_address: int) -> None:
        self.set(self.link, return_address)
        self._trips.clear()
        if target is None or not self.enters_calls:
            self.pc = return_address
            self.handed_on.update(self.r[register] for register in self.scratch)
            self.doubt()
            self._after_unseen_call()
        else:
            self._frames.append((return_address, self.r[:], self._guesses))
            self.pc, self._guesses = target, 0

    def jump(self, target: Number, source: Number = None) -> None:
        """`source` is where the target was loaded from."""
        if self._frames and target == self._frames[-1][0]:
            self._guesses = self._frames.pop()[2]
        elif self._frames and source is not None and not target:
            saved = [write for write in self.writes if write.start <= source < write.end]
            if len(saved) > 1 and saved[-1].value == 0 and any(w.value == self._frames[-1][0] for w in saved):
                self.wiped_return = self.wiped_return or (saved[-1].pc, source)
        if target is None:
            self.borrows_stack |= self.stack_top is None and self.new_stack is None and self.is_exact
            raise Lost
        if target & -2 == self.at:
            raise Halted
        self.pc = target & self.mask

    def _after_unseen_call(self) -> None:
        for register in self.scratch:
            self.set(register, None)
        sp = self.r[self.sp] or 0
        self._cells = {address: cell for address, cell in self._cells.items() if 0 <= address - sp < _FRAME_ROOM}
        self._trips.clear()

    # Tests and loops

    def test(self, relation: int, left: Number, right: Number, if_unknown: bool) -> bool:
        if left is None or right is None:
            return self._guess() != if_unknown
        trips = self._trips.setdefault(self.at, [])
        trips.append((len(self._events), self.r[:], self.sources[:]))
        if len(trips) > 2 and (count := self._skip_trips(*trips[-3:])):
            _, _, _, last_left, last_right, _ = self._events[trips[-2][0]]
            left = left + count * (left - last_left) & self.mask
            right = right + count * (right - (last_right or 0)) & self.mask
            self._trips.clear()
        distance = self._distance(relation, left, right)
        outcome = distance == 0 if relation == EQUAL else distance < 0
        self._events.append((self.at, _TEST, relation, left, right, outcome))
        return outcome

    def _guess(self) -> bool:
        """One way the first time, and the other way the second."""
        count = self._guessed[self.at] = self._guessed.get(self.at, 0) + 1
        self.is_exact = False
        self._guesses += 1
        self._trips.clear()
        if count > 2 or (self._frames and self._guesses > _GUESSES_IN_A_FUNCTION):
            raise Lost
        if count == 1 and not self._frames:
            self._forks.append((self.at | self.pc & 1, self.r[:]))
        return count == 2

    def signed(self, value: int) -> int:
        value &= self.mask
        return value - self.mask - 1 if value > self.mask >> 1 else value

    def _distance(self, relation: int, left: int, right: int) -> int:
        """Negative if an ordering holds."""
        if relation == EQUAL:
            return self.signed(left - right)
        distance = self.signed(left) - self.signed(right) if relation >= LESS else left - right
        return distance - (relation in (AT_MOST, NOT_GREATER))

    def _skip_trips(self, *trips: tuple[int, list[Number], list[Number]]) -> int:
        """Skips the trips that will go just as the last two did, and says how many."""
        (first, oldest, _), (second, older, older_sources), _ = trips
        before, last = self._events[first:second], self._events[second:]
        if [event[:3] for event in before] != [event[:3] for event in last]:
            return 0
        pairs = list(zip(before, last, strict=True))
        stores = [(old, new) for old, new in pairs if new[1] == _STORE]
        moving = [(old, new) for old, new in stores if old[3] != new[3]]
        if not moving and any(new[1] == _LOAD and old[3] != new[3] for old, new in pairs):
            return 0  # a search, or a walk over a table
        tests = [(old, new) for old, new in pairs if new[1] == _TEST]
        count = min(self._trips_left(old, new) for old, new in tests)
        if count == _FOR_EVER:
            (old, new), stride = tests[0], moving[0][1][3] - moving[0][0][3] if moving else 0
            step = self.signed(new[3] - old[3] - (new[4] or 0) + (old[4] or 0))
            if len(tests) == 1 and stride and new[2] == EQUAL and step and (new[3] - (new[4] or 0)) % step:
                end = new[3] if new[3] == old[3] else new[4] or 0
                self.endless = (new[0], min(w.start for w in self.writes if w.pc == moving[0][1][0]), end, stride)
            raise Lost if self._frames or moving else Halted
        if not count:
            return 0
        for old, new in moving:
            self._write_range(old, new, count, abs(new[3] - old[3]) <= sum(store[2] for _, store in moving))
        for old, new in stores:
            if old[3] == new[3]:
                self._cells[new[3]] = (new[2], self._onward(old[4], new[4], count))
        for register, (old_value, value) in enumerate(zip(older, self.r, strict=True)):
            if (source := self.sources[register]) != older_sources[register]:
                self.r[register], self.sources[register] = None, self._onward(older_sources[register], source, count)
            elif value != old_value:
                is_steady = self._onward(oldest[register], old_value, 1) == value
                self.r[register] = self._onward(old_value, value, count) if is_steady else None
        return count

    def _onward(self, old: Number, new: Number, count: int) -> Number:
        return None if old is None or new is None else new + count * (new - old) & self.mask

    def _trips_left(self, old: _Event, new: _Event) -> int:
        if old[5] != new[5]:
            return 0
        distance = self._distance(new[2], new[3], new[4] or 0)
        step = distance - self._distance(old[2], old[3], old[4] or 0)
        if not step:
            return _FOR_EVER
        if new[2] == EQUAL:
            return _FOR_EVER if distance % step or distance * step > 0 else -distance // step - 1
        if distance < 0:
            return (-distance - 1) // step if step > 0 else _FOR_EVER
        return distance // -step if step < 0 else _FOR_EVER

    def _write_range(self, old: _Event, new: _Event, count: int, is_dense: bool) -> None:
        """An unrolled loop has several stores, and each is taken to cover the whole stride."""
        pc, _, width, address, value, source = new
        stride = address - old[3]
        start = address + width if stride > 0 else address + count * stride
        is_copy = is_dense and source is not None and old[5] is not None and source - old[5] == stride
        write = Write(
            self.steps, pc, start, start + count * abs(stride),
            start + (source or 0) - address if is_copy else None,
            value if is_dense and not is_copy and value == old[4] else None,
        )  # fmt: skip
        self.writes.append(write)
        self._ranges.append(write)
        self._cells = {address: cell for address, cell in self._cells.items() if not start <= address < write.end}
