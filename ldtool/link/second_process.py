"""Sharing numbered jobs with a forked process, on systems that have fork.

The result never depends on the child. Whatever it does not finish, for any reason, the parent does again, and so it is
also the parent that meets and reports every error. Only a process that is about to exit should use this,
since the child is never reaped.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator


def _has_idle_core() -> bool:
    """In a parallel build that already keeps every core busy, a second process would only add to the work."""
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) < 2:
        return False
    try:
        with open("/proc/loadavg", "rb") as load:
            running = int(load.read().split()[3].partition(b"/")[0])
    except (OSError, IndexError, ValueError):
        running = 1
    return running < cores


class SharedWork:
    def __init__(self, count: int) -> None:
        self.count = count  # at most 256
        self.buffer = memoryview(b"")  # what the child writes to
        self.done_elsewhere: list[int] = []
        self._is_done = memoryview(b"")
        self._child = 0
        self._queue = self._ended = -1

    def start(self, buffer_size: int, job: Callable[[int, memoryview], bool]) -> None:
        """`job` writes its result to the buffer, and says whether the parent can take it as it is."""
        if not hasattr(os, "fork") or not _has_idle_core():
            return
        import mmap

        try:
            shared = memoryview(mmap.mmap(-1, buffer_size + self.count))
            self._queue, feed = os.pipe()  # each byte is a job, which only one reader can get
            os.write(feed, bytes(range(self.count)))
            os.close(feed)
            self._ended, is_running = os.pipe()
            self.buffer, self._is_done = shared[:buffer_size], shared[buffer_size:]
            self._child = os.fork()
        except OSError:
            return
        if not self._child:
            try:
                while ticket := os.read(self._queue, 1):
                    self._is_done[ticket[0]] = job(ticket[0], self.buffer)
            finally:
                os.close(is_running)
                os._exit(0)
        os.close(is_running)

    def remaining(self) -> Iterator[int]:
        """The jobs for this process. Once they are used up, `done_elsewhere` has all the others."""
        left = set(range(self.count))
        while self._child and (ticket := os.read(self._queue, 1)):
            left.remove(ticket[0])
            yield ticket[0]
        if self._child:
            os.read(self._ended, 1)  # sooner than waitpid, which waits for the child's memory to be freed
            self.done_elsewhere = [number for number in left if self._is_done[number]]
        yield from sorted(left.difference(self.done_elsewhere))
