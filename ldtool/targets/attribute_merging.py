"""What merging build attributes has in common between processors.

The first object's attributes are taken as they are, and each later one's are folded in. The merger remembers which
object each value came from, so that a conflict names both. A link's hundreds of objects carry only a handful of
different attribute sections, so one that changed nothing is not looked at again until something else does.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, NamedTuple

from ldtool.diagnostics import Finding
from ldtool.elf.attributes import COMPATIBILITY, Value, odd_tags_are_text, read_attributes, write_attributes
from ldtool.link.options import LinkOptions

Attributes = dict[int, Any]


class AttributeInput(NamedTuple):
    """An ELF object that has sections. Raw data and --just-symbols files take no part."""

    name: str
    e_flags: int
    attributes: bytes | None  # None if it has no such section
    has_code: bool


class MergedAttributes(NamedTuple):
    e_flags: int
    contents: bytes  # empty if the output has no such section
    findings: list[Finding]
    values: dict[int, Value]

    def number(self, tag: int) -> int:
        value = self.values.get(tag)
        return value if isinstance(value, int) else 0


class Merger(ABC):
    vendor: bytes
    known_tags: Collection[int]
    is_text = staticmethod(odd_tags_are_text)

    def __init__(self, options: LinkOptions) -> None:
        self.options = options
        self.name = ""  # of the object being merged
        self.values: Attributes = {}
        self.mentioned: set[int] = set()  # GNU ld writes no tag that every input leaves out, whatever it works out
        self.flags: int | None = None
        self.flags_source = ""
        self._first = ""
        self._sources: dict[int, str] = {}
        self._gnu_values: Attributes = {}
        self._complaints: list[tuple[str, Finding]] = []  # about the object being merged, each with its subject

    @abstractmethod
    def merge_values(self, new: Attributes) -> None: ...

    @abstractmethod
    def merge_flags(self, file: AttributeInput) -> None: ...

    def tidy(self, new: Attributes, is_first: bool) -> None:  # noqa: B027
        """Brings an object's attributes to their modern form."""

    def written(self) -> Attributes:
        return _without_defaults({tag: value for tag, value in self.values.items() if tag in self.mentioned})

    def run(self, inputs: list[AttributeInput]) -> MergedAttributes:
        settled: dict[bytes, list[tuple[str, Finding]]] = {}
        reports: dict[str, tuple[Finding, list[str]]] = {}
        for file in inputs:
            self.name, self._complaints = file.name, []
            if file.attributes in settled:
                self._complaints += settled[file.attributes]
            elif file.attributes is not None:
                before = dict(self.values)
                self._take(file.attributes)
                if before == self.values:
                    settled[file.attributes] = list(self._complaints)
                else:
                    settled.clear()
            if all(finding.severity != "error" for _, finding in self._complaints):
                self.merge_flags(file)
            for subject, finding in self._complaints:
                reports.setdefault(subject, (finding, []))[1].append(file.name)
        findings = [_with_others(finding, names[1:]) for finding, names in reports.values() if finding.message]
        contents = write_attributes({self.vendor: self.written(), b"gnu": _without_defaults(self._gnu_values)})
        return MergedAttributes(self.flags or 0, contents, findings if self.options.warn_mismatch else [], self.values)

    def _take(self, data: bytes) -> None:
        new: Attributes = read_attributes(data, self.name, self.vendor, self.is_text)
        self.tidy(new, not self._first)
        if not self._first:
            self._first, self.values, self.mentioned = self.name, new, set(new)
            self._gnu_values = read_attributes(data, self.name, b"gnu")
            return
        self.merge_values(new)

    def merge_others(self, new: Attributes) -> None:
        """The last step of `merge_values`: the tags that are not the processor's own."""
        self.mentioned.update(new)
        ours, theirs = (_toolchain(values) for values in (self.values, new))
        if theirs != ours or theirs not in ("", "gnu"):
            self.conflict(
                COMPATIBILITY, "needs", *(f"the {name} toolchain" if name else "none" for name in (theirs, ours))
            )
            return
        for tag in sorted({*new, *self.values}.difference(self.known_tags, [COMPATIBILITY])):
            if new.get(tag) or self.values.get(tag) or tag % 128 >= 64:
                holder = self.source(tag) if tag in self.values else self.name
                severity = "error" if tag % 128 < 64 else "warning"  # the ABIs let only the higher ones be ignored
                self.complain(f"unknown {tag}", f"{holder} has build attribute {tag}, which is unknown", "", severity)
            if new.get(tag) != self.values.get(tag):
                self.values.pop(tag, None)

    def get(self, tag: int) -> int:
        number: int = self.values.get(tag, 0)
        return number

    def put(self, tag: int, value: int | bytes, claim: bool = False) -> None:
        """With `claim`, the object becomes the source even of a value that it leaves as it was."""
        if claim or value != self.values.get(tag, type(value)()):
            self.values[tag] = value
            self._sources[tag] = self.name

    def source(self, tag: int) -> str:
        return self._sources.get(tag, self._first)

    def complain(self, subject: str, message: str, help: str = "", severity: str = "error") -> None:
        """Complaints with one subject are reported once, and one with no message only stops the merge."""
        self._complaints.append((subject, Finding(message, help=help, severity=severity)))

    def conflict(
        self, tag: int | None, verb: str, theirs: str, ours: str, help: str = "", severity: str = "error"
    ) -> None:
        """The object disagrees with the source of `tag`, or with that of the ELF flags."""
        other = self.flags_source if tag is None else self.source(tag)
        message = f"{self.name} {verb} {theirs}, but {other} {verb} {ours}"
        self.complain(f"{verb} {theirs} {ours}", message, help, severity)


def _without_defaults(values: Attributes) -> Attributes:
    return {tag: value for tag, value in sorted(values.items()) if value and value != (0, b"")}


def _toolchain(values: Attributes) -> str:
    flag, name = values.get(COMPATIBILITY, (0, b""))
    return name.decode(errors="replace") if flag else ""


def _with_others(finding: Finding, others: list[str]) -> Finding:
    rest = f" and {len(others) - 1} more" if len(others) > 1 else ""
    return finding._replace(notes=(f"the same goes for {others[0]}{rest}",)) if others else finding
