"""The packets of GDB's remote protocol, over one connection."""

from __future__ import annotations

import re
import select
import socket

MAX_PACKET = 0x4000
INTERRUPT = b"\x03"

_PACKET = re.compile(rb"\$([^#$]*)#(..)", re.DOTALL)


class Link:
    """Raises ConnectionError once GDB has gone."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._received = b""
        self._last_sent = b""

    def _fill(self, seconds: float) -> None:
        if select.select([self._socket], [], [], seconds)[0]:
            if not (data := self._socket.recv(MAX_PACKET)):
                raise ConnectionResetError
            self._received = (self._received + data)[-4 * MAX_PACKET :]

    def receive(self, seconds: float) -> str | None:
        """The next packet, if a whole one comes in time."""
        if not _PACKET.search(self._received):
            self._fill(seconds)
        self._received = self._received.lstrip(b"+")
        if self._received.startswith(b"-"):
            self._received = self._received[1:]
            self._socket.sendall(self._last_sent)
        if not (match := _PACKET.search(self._received)):
            return None
        waiting = INTERRUPT * (INTERRUPT in self._received[: match.start()])  # it is meant for the next run
        self._received = waiting + self._received[match.end() :]
        is_whole = match[2].lower() == _checksum(match[1])
        self._socket.sendall(b"+" if is_whole else b"-")
        return match[1].decode("latin-1") if is_whole else None

    def is_interrupted(self) -> bool:
        self._fill(0)
        _, found, rest = self._received.partition(INTERRUPT)
        if found:
            self._received = rest
        return bool(found)

    def send(self, text: str) -> None:
        body = text.encode()
        self._last_sent = b"$" + body + b"#" + _checksum(body)
        self._socket.sendall(self._last_sent)


def _checksum(body: bytes) -> bytes:
    return b"%02x" % (sum(body) & 0xFF)
