"""A GDB server: breakpoints, watchpoints, stepping, registers and memory."""

from __future__ import annotations

import re
import socket
from collections.abc import Callable
from functools import partial

from ldtool.diagnostics import Finding, LdtoolError
from ldtool.emulator.cores.base import Core, Register
from ldtool.emulator.engine import READ, WRITE, Action, BusError
from ldtool.emulator.gdb_link import MAX_PACKET, Link
from ldtool.emulator.outcome import Outcome
from ldtool.emulator.runner import Runner

_SIGINT, _SIGTRAP, _SIGSEGV = 2, 5, 11
_PATIENCE = 0.05  # seconds between looks at the time limit, or at the connection
_WATCHES = {"2": ("watch", (WRITE,)), "3": ("rwatch", (READ,)), "4": ("awatch", (READ, WRITE))}
_FEATURES = {
    "cortex-m": {"core": "arm.m-profile", "system": "arm.m-system", "fpu": "arm.vfp"},
    "arm": {"core": "arm.core", "fpu": "arm.vfp"},
    "riscv": {"core": "riscv.cpu", "fpu": "riscv.fpu", "system": "riscv.csr"},
}
_FIXED_REPLIES = {"qAttached": "1", "qC": "QC1", "qfThreadInfo": "m1", "qsThreadInfo": "l", "vCont?": "vCont;c;C;s;S"}
_HEX, _BYTES = "([0-9a-fA-F]{1,16})", "((?:[0-9a-fA-F]{2})*)"
_ERROR = "E01"


def serve(runner: Runner, port: int, tell: Callable[[Finding], None]) -> Outcome:
    """Waits for GDB, with the core held at reset. If GDB leaves, the firmware runs on."""
    machine = runner.machine
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise LdtoolError(f"cannot serve GDB on port {port}: {getattr(error, 'strerror', 'no such port')}") from None
    with listener:
        tell(Finding(f"waiting for GDB: target remote 127.0.0.1:{listener.getsockname()[1]}", severity="note"))
        listener.settimeout(_PATIENCE)
        while not machine.outcome:
            try:
                connection, _ = listener.accept()
            except TimeoutError:
                machine.check_deadline()
                continue
            with connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return Debugger(runner, Link(connection)).serve() or runner.run()
    return runner.conclude()


class Debugger:
    def __init__(self, runner: Runner, link: Link) -> None:
        self._runner, self._link = runner, link
        self._machine = machine = runner.machine
        self._core, self._engine, self._bus = machine.core, machine.engine, machine.bus
        self._breakpoints: set[tuple[str, int]] = set()  # "0" for software and "1" for hardware
        self._watches: set[tuple[str, int, int]] = set()
        self._stop_watching: Action | None = None
        self._halt_reason = ""
        self._last_stop = f"S{_SIGTRAP:02x}"
        self._trouble: Outcome | None = None  # a fault that GDB has been shown
        self._ending: Outcome | None = None
        self._is_attached = True
        self._commands: list[tuple[str, Callable[..., str | None]]] = [
            (r"\?", lambda: self._last_stop),
            ("qSupported.*", lambda: f"PacketSize={MAX_PACKET:x};qXfer:features:read+;vContSupported+"),
            (f"qXfer:features:read:target.xml:{_HEX},{_HEX}", self._describe),
            ("qXfer:features:read:.*", lambda: "E00"),
            (f"qRcmd,{_BYTES}", self._monitor),
            ("[HT].*", lambda: "OK"),
            ("g", lambda: "".join(map(self._read_register, self._core.visible))),
            (f"G{_BYTES}", self._write_registers),
            (f"p{_HEX}", lambda number: self._with_register(number, self._read_register)),
            (
                f"P{_HEX}={_BYTES}",
                lambda number, data: self._with_register(number, partial(self._write_register, data)),
            ),
            (f"m{_HEX},{_HEX}", self._read_memory),
            (f"M{_HEX},{_HEX}:{_BYTES}", self._write_memory),
            (f"([Zz])([01]),{_HEX},.*", self._set_breakpoint),
            (f"([Zz])([234]),{_HEX},{_HEX}", self._set_watchpoint),
            (f"(?:c|C..;?){_HEX}?|vCont;[cC].*", partial(self._resume, self._continue)),
            (f"(?:s|S..;?){_HEX}?|vCont;[sS].*", partial(self._resume, self._step)),
            ("D.*", self._detach),
            ("(k|vKill.*)", self._kill),
        ]

    def serve(self) -> Outcome | None:
        """How the run ended, or nothing if GDB left before it did."""
        machine = self._machine
        machine.has_debugger, machine.on_host_check = True, self._check_for_interrupt
        try:
            while self._is_attached and not self._ending:
                machine.check_deadline()
                if machine.outcome:
                    return self._runner.conclude()
                packet = self._link.receive(_PATIENCE)
                if packet is not None and (reply := self.answer(packet)) is not None:
                    self._link.send(reply)
        except ConnectionError:
            pass
        machine.has_debugger, machine.on_host_check = False, lambda: None
        for _, address in self._breakpoints:
            self._engine.unhook_code(address, self._on_breakpoint)
        self._watches.clear()
        self._refresh_watches()
        return self._ending or self._trouble

    def answer(self, packet: str) -> str | None:
        for pattern, command in self._commands:
            if match := re.fullmatch(pattern, packet, re.DOTALL):
                return command(*match.groups())
        return _FIXED_REPLIES.get(packet, _ERROR if packet.startswith(tuple("GpPmM")) else "")

    def _describe(self, offset: str, length: str) -> str:
        rest = target_description(self._core)[int(offset, 16) :]
        size = min(int(length, 16), MAX_PACKET)
        return ("m" if len(rest) > size else "l") + rest[:size]

    def _monitor(self, command: str) -> str:
        if bytes.fromhex(command).split()[:1] != [b"reset"]:
            return b"the one monitor command is `reset`\n".hex()
        self._machine.reset()
        self._trouble = None
        return "OK"

    def _detach(self) -> str:
        self._is_attached = False
        return "OK"

    def _kill(self, packet: str) -> str | None:
        self._ending = self._trouble or Outcome("halt")
        return None if packet == "k" else "OK"

    # Registers and memory

    def _with_register(self, number: str, use: Callable[[Register], str]) -> str:
        index = int(number, 16)
        return use(self._core.visible[index]) if index < len(self._core.visible) else _ERROR

    def _read_register(self, register: Register) -> str:
        return self._engine.get(register.number).to_bytes(8, "little")[: register.bits // 8].hex()

    def _write_register(self, data: str, register: Register) -> str:
        if len(data) != register.bits // 4:
            return _ERROR
        if data != self._read_register(register):
            self._core.set_register(register, int.from_bytes(bytes.fromhex(data), "little"))
        return "OK"

    def _write_registers(self, data: str) -> str:
        if len(data) != sum(register.bits // 4 for register in self._core.visible):
            return _ERROR
        for register in self._core.visible:
            self._write_register(data[: register.bits // 4], register)
            data = data[register.bits // 4 :]
        return "OK"

    def _read_memory(self, start: str, length: str) -> str:
        address, size = int(start, 16), min(int(length, 16), MAX_PACKET // 2)
        try:
            unit = _unit(address, size)
            words = (self._bus.load(at, unit).to_bytes(unit, "little") for at in range(address, address + size, unit))
            return (self._bus.peek(address, size) or b"".join(words)).hex()
        except BusError:
            return _ERROR

    def _write_memory(self, start: str, length: str, text: str) -> str:
        address, data = int(start, 16), bytes.fromhex(text)
        if len(data) != int(length, 16):
            return _ERROR
        if not self._bus.poke(address, data):
            unit = _unit(address, len(data))
            try:
                for at in range(0, len(data), unit):
                    self._bus.store(address + at, unit, int.from_bytes(data[at : at + unit], "little"))
            except BusError:
                return _ERROR
        return "OK"

    # Stopping

    def _halt(self, reason: str = "") -> None:
        self._halt_reason = reason
        self._machine.finish(Outcome("halt"))

    def _on_breakpoint(self, address: int) -> Action:
        return self._halt

    def _set_breakpoint(self, change: str, kind: str, place: str) -> str:
        address = int(place, 16) & ~1
        if change == "z":
            self._breakpoints.discard((kind, address))
            if self._breakpoints.isdisjoint([("0", address), ("1", address)]):
                self._engine.unhook_code(address, self._on_breakpoint)
        elif found := self._bus.locate(address, 2):
            self._breakpoints.add((kind, address))
            self._engine.hook_code(address, self._on_breakpoint)
            found[0].forget_code(found[1], 2)
        return "OK"

    def _set_watchpoint(self, change: str, kind: str, address: str, size: str) -> str:
        (self._watches.add if change == "Z" else self._watches.discard)((kind, int(address, 16), int(size, 16)))
        return "OK"

    def _refresh_watches(self) -> None:
        if self._watches and not self._stop_watching:
            self._stop_watching = self._engine.hook_accesses(self._on_access, True, True)
        elif self._stop_watching and not self._watches:
            self._stop_watching()
            self._stop_watching = None

    def _on_access(self, access: int, address: int, size: int, value: int) -> Action | None:
        for kind, start, length in self._watches:
            name, accesses = _WATCHES[kind]
            if access in accesses and address < start + length and start < address + size:
                return partial(self._halt, f"{name}:{max(start, address):x};")
        return None

    # Running

    def _resume(self, go: Callable[[], None], address: str | None) -> str:
        if self._trouble:
            self._ending = self._trouble
            return f"X{_SIGSEGV:02x}"
        if address:
            self._core.jump(int(address, 16) % (1 << self._core.cpu.bits) & ~1)
        self._refresh_watches()
        self._halt_reason = ""
        go()
        self._machine.console.flush()
        outcome = self._runner.conclude()
        if outcome.reason in ("fault", "found", "unmodelled", "rest"):  # stop, so that the user can look around
            for finding in outcome.findings:
                self._link.send("O" + f"{finding.render()}\n".encode(errors="replace").hex()[: MAX_PACKET // 2])
            self._trouble = outcome if outcome.status else None
            self._last_stop = f"S{_SIGSEGV if outcome.status else _SIGINT:02x}"
        elif outcome.reason == "halt":
            self._last_stop = f"T{outcome.status or _SIGTRAP:02x}{self._halt_reason}"
        else:
            self._ending = outcome
            return f"W{outcome.status:02x}"
        return self._last_stop

    def _step(self) -> None:
        """Interrupts wait, or a step would keep landing in the tick's handler."""
        self._core.is_asleep = False
        self._core.run(0)
        self._machine.finish(Outcome("halt"))

    def _continue(self) -> None:
        while not self._machine.outcome:
            self._runner.advance()

    def _check_for_interrupt(self) -> None:
        if self._link.is_interrupted():
            self._machine.finish(Outcome("halt", _SIGINT))


def _unit(address: int, size: int) -> int:
    return 4 if (address | size) % 4 == 0 else 2 if (address | size) % 2 == 0 else 1


def target_description(core: Core) -> str:
    architecture = f"riscv:rv{core.cpu.bits}" if core.cpu.family == "riscv" else "arm"
    features = dict.fromkeys((register.feature for register in core.visible), "")
    for number, register in enumerate(core.visible):
        is_double = register.feature == "fpu" and register.bits == 64
        kind = {"pc": "code_ptr", "sp": "data_ptr"}.get(register.name, "ieee_double" if is_double else "int")
        features[register.feature] += (
            f'<reg name="{register.name}" bitsize="{register.bits}" type="{kind}" regnum="{number}"/>'
        )
    names = _FEATURES[core.cpu.family]
    body = "".join(f'<feature name="org.gnu.gdb.{names[key]}">{text}</feature>' for key, text in features.items())
    return f'<?xml version="1.0"?><target><architecture>{architecture}</architecture>{body}</target>'
