"""All that a run took from the host, so that it can be run again without touching the host."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

_CAPACITY = 16 << 20  # bytes. A replay ends where the journal does
_ENTRY_SIZE = 128


class Answer(NamedTuple):
    """To a semihosting call."""

    operation: int
    result: int | None
    address: int
    data: bytes


class Journal:
    def __init__(self) -> None:
        self.is_replaying = False
        self.inputs: deque[tuple[int, bytes]] = deque()  # to the console, by cycle
        self._answers: deque[Answer] = deque()
        self._room = _CAPACITY

    def for_replay(self) -> Journal:
        copy = Journal()
        copy.is_replaying, copy._room = True, 0
        copy.inputs, copy._answers = self.inputs.copy(), self._answers.copy()
        return copy

    def _has_room_for(self, data: bytes) -> bool:
        self._room -= len(data) + _ENTRY_SIZE
        return self._room > 0

    def add_input(self, cycle: int, data: bytes) -> None:
        if data and self._has_room_for(data):
            self.inputs.append((cycle, data))

    def add_answer(self, answer: Answer) -> None:
        if self._has_room_for(answer.data):
            self._answers.append(answer)

    def next_answer(self, operation: int) -> Answer | None:
        """None if the first run never asked this."""
        return self._answers.popleft() if self._answers and self._answers[0].operation == operation else None
