"""Which input sections a script's rule takes, and in what order."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, cmp_to_key
from operator import attrgetter
from typing import Final

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.elf import constants as c
from ldtool.link.objects import ObjectFile
from ldtool.link.sections import InputSection
from ldtool.script import syntax

_Match = tuple[InputSection, tuple[str, ...]]  # with the keys that it is to be sorted by
_GLOBS_WORTH_AN_INDEX: Final = 64
_RUN: Final = 4
_FEW: Final = 64


def _literal_prefix(glob: str) -> str:
    return glob[: min((glob.index(mark) for mark in "*?[\\" if mark in glob), default=len(glob))]


def names_one_file(glob: str) -> bool:
    return not any(mark in glob for mark in "*?[") and _archive_colon(glob) < 0


def _archive_colon(glob: str) -> int:
    has_drive = glob[1:3] in (":/", ":\\")
    return glob.find(":", 2 if has_drive else 0)


@cache
def matcher(glob: str) -> Callable[[str], object]:
    """Compiling a regular expression takes longer than most links spend matching, so plain globs go without."""
    if not any(mark in glob for mark in "*?["):
        return glob.__eq__
    if "[" in glob or "\\" in glob:
        import fnmatch
        import re

        unescaped = re.sub(r"\\(.)", lambda match: f"[{match[1]}]", glob.replace("[^", "[!"))
        return re.compile(fnmatch.translate(unescaped)).match
    parts = glob.split("*")
    first, middle, last = parts[0], parts[1:-1], parts[-1]

    def matches(name: str) -> bool:
        position, end = len(first), len(name) - len(last)
        if end < 0 or not (_fits(first, name, 0) and _fits(last, name, end)):
            return False
        for part in middle:
            position = _find(part, name, position)
            if position < 0:
                return False
            position += len(part)
        return position <= end if len(parts) > 1 else end == 0

    return matches


def _fits(part: str, name: str, at: int) -> bool:
    """`part` is a piece of a glob between stars."""
    if "?" not in part:
        return name.startswith(part, at)
    return at + len(part) <= len(name) and all(mark in ("?", name[index]) for index, mark in enumerate(part, at))


def _find(part: str, name: str, start: int) -> int:
    if "?" not in part:
        return name.find(part, start)
    return next((at for at in range(start, len(name)) if _fits(part, name, at)), -1)


def _is_file(glob: str, file: ObjectFile, or_its_archive: bool = False) -> bool:
    colon = _archive_colon(glob)
    if colon < 0:
        return bool(matcher(glob)(file.path) or (or_its_archive and file.archive and matcher(glob)(file.archive)))
    archive, member = glob[:colon], glob[colon + 1 :]
    if bool(archive) != bool(file.archive):
        return False
    return bool((not member or matcher(member)(file.path)) and (not archive or matcher(archive)(file.archive)))


class _Shortlist:
    """Which of some texts could match a glob, so that thousands of rules need not each be tried on them all."""

    def __init__(self, texts: list[str]) -> None:
        self._texts = texts
        self._uses = 0
        self._holders: dict[str, list[int]] = {}  # of each run of letters

    def of(self, glob: str) -> Sequence[int]:
        self._uses += 1
        plain = glob.partition("[")[0].partition("\\")[0].replace("?", "*").replace(":", "*")
        runs = [run for literal in plain.split("*") for run in _runs(literal)]
        if self._uses < _GLOBS_WORTH_AN_INDEX or not runs:
            return range(len(self._texts))
        if not self._holders:
            for position, text in enumerate(self._texts):
                for run in set(_runs(text)):
                    self._holders.setdefault(run, []).append(position)
        return min([self._holders.get(run, []) for run in runs], key=len)


def _runs(text: str) -> list[str]:
    return [text[start : start + _RUN] for start in range(len(text) - _RUN + 1)]


def also_sorted_by(key: str, pattern: syntax.Pattern) -> syntax.Pattern:
    """A pattern as --sort-section makes it."""
    is_open = pattern.sort in ((), ("name",), ("alignment",)) and pattern.glob not in (".init", ".fini")
    return pattern._replace(sort=(*pattern.sort, key)) if key and is_open and key not in pattern.sort else pattern


class SectionIndex:
    """Input sections by name. A glob's literal prefix picks a range of the sorted names."""

    def __init__(self, files: list[ObjectFile], file_named: Callable[[str], ObjectFile | None], sort: str) -> None:
        self._files = files
        self._file_named = file_named
        self._default_sort = sort
        self._by_name: dict[str, list[InputSection]] = {}
        self._names: list[str] = []
        self._counts: dict[ObjectFile, int] = {}
        self._name_list = self._file_list = _Shortlist([])
        self.add_new_sections()

    def add_new_sections(self) -> None:
        name_count = len(self._names)
        for position, file in enumerate(self._files):
            known, self._counts[file] = self._counts.get(file, 0), len(file.sections)
            for index in range(known, len(file.sections)):
                section = file.sections[index]
                section.order = (position << 32) + index
                if namesakes := self._by_name.get(section.name):
                    namesakes.append(section)
                else:
                    self._by_name[section.name] = [section]
                    self._names.append(section.name)
        if len(self._names) > name_count:
            self._names.sort()
        self._name_list = _Shortlist(self._names)
        self._file_list = _Shortlist([f"{file.archive}:{file.path}" for file in self._files])

    def _range_of(self, prefix: str) -> tuple[int, int]:
        start = bisect_left(self._names, prefix)
        return start, bisect_left(self._names, prefix + "\U0010ffff", start)

    def _named(self, glob: str) -> list[InputSection]:
        prefix = _literal_prefix(glob)
        if prefix == glob:
            return self._by_name.get(glob, [])
        start, end = self._range_of(prefix)
        if glob == prefix + "*":
            names = self._names[start:end]
        else:
            positions: Sequence[int] = range(start, end)
            if end - start > _FEW:
                positions = min(positions, self._name_list.of(glob), key=len)
            names = list(filter(matcher(glob), [self._names[position] for position in positions]))
        sections: list[InputSection] = []
        for name in names:
            sections += self._by_name[name]
        return sections

    def _named_in(self, glob: str, files: list[ObjectFile]) -> list[InputSection]:
        """Goes by the files or by the names, whichever leaves fewer sections to look at."""
        count = sum(len(file.sections) for file in files)
        if count > _FEW:
            start, end = self._range_of(_literal_prefix(glob))
            names = [glob] if _literal_prefix(glob) == glob else self._names[start : min(end, start + _FEW)]
            if len(names) < _FEW and sum(len(self._by_name.get(name, ())) for name in names) < count:
                wanted = set(files)
                return [section for section in self._named(glob) if section.file in wanted]
        matches = matcher(glob)
        return [section for file in files for section in file.sections if matches(section.name)]

    def _files_of(self, pattern: syntax.Pattern) -> list[ObjectFile] | None:
        """None stands for all."""
        if pattern.glob == "*":
            return None
        if names_one_file(pattern.glob):
            return [file] if (file := self._file_named(pattern.glob)) else []
        candidates = [self._files[position] for position in self._file_list.of(pattern.glob)]
        return [file for file in candidates if _is_file(pattern.glob, file)]

    def _take(
        self, pattern: syntax.Pattern, files: list[ObjectFile] | None, rule: syntax.InputRule
    ) -> list[InputSection]:
        sections = self._named(pattern.glob) if files is None else self._named_in(pattern.glob, files)
        if excluded := pattern.excluded_files + rule.file.excluded_files:
            owners = {section.file for section in sections}
            refused = {file for file in owners if any(_is_file(glob, file, True) for glob in excluded)}
            sections = [section for section in sections if section.file not in refused]
        return sections

    def _sort_keys(self, pattern: syntax.Pattern) -> tuple[str, ...]:
        keys = also_sorted_by(self._default_sort, pattern).sort
        keys = () if "none" in keys else keys
        return (*keys, "reverse") if pattern.reverse else keys

    def _taken(self, rule: syntax.InputRule) -> list[tuple[list[InputSection], tuple[str, ...]]]:
        files = self._files_of(rule.file)
        patterns = rule.sections or (syntax.Pattern("*", sort=("none",)),)
        return [(self._take(pattern, files, rule), self._sort_keys(pattern)) for pattern in patterns]

    def match(self, rule: syntax.InputRule) -> list[InputSection]:
        """Everything that the rule matches, placed or not, in the order of the inputs. A section may come twice."""
        return sorted([section for found, _ in self._taken(rule) for section in found], key=attrgetter("order"))

    def free_matches(self, rule: syntax.InputRule) -> list[InputSection]:
        """What the rule matches that has no place yet, in the rule's order."""
        taken = self._taken(rule)
        sorts_files = bool(set(rule.file.sort) - {"none"}) or rule.file.reverse
        all_keys = {keys for found, keys in taken if found}
        if len(all_keys) > 1 and not sorts_files:
            matches = [(section, keys) for found, keys in taken for section in found]
            return _free(_sort_mixed(sorted(matches, key=lambda match: match[0].order)))
        sections = _free([section for found, _ in taken for section in found])
        if len(sections) < 2:
            return sections
        sections.sort(key=attrgetter("order"))
        if keys := max(all_keys):
            if keys == ("name",):
                sections.sort(key=attrgetter("name"))
            elif keys == ("alignment",):
                sections.sort(key=attrgetter("align"), reverse=True)
            else:
                sections.sort(key=cmp_to_key(lambda a, b: _compare(keys, a, b)))
        if sorts_files:
            sections.sort(key=lambda s: (s.file.archive or s.file.path, s.file.path), reverse=rule.file.reverse)
        return sections


def _free(sections: list[InputSection]) -> list[InputSection]:
    return list(dict.fromkeys([s for s in sections if s.output is None and not s.is_discarded]))


def _init_priority(name: str) -> int:
    stem, _, digits = name.rpartition(".")
    if not digits.isdecimal() or len(digits) > 20:
        return -1
    return 65535 - int(digits) if stem in (".ctors", ".dtors") else int(digits)


def _compare(keys: tuple[str, ...], a: InputSection, b: InputSection) -> int:
    if "reverse" in keys:
        return _compare(keys[:-1] or ("name",), b, a)
    for key in keys:
        if key == "alignment":
            difference = b.align - a.align
        else:
            priorities = (_init_priority(a.name), _init_priority(b.name)) if key == "init_priority" else (0, 0)
            difference = priorities[0] - priorities[1] if min(priorities) >= 0 else 0
            difference = difference or (a.name > b.name) - (a.name < b.name)
        if difference:
            return difference
    return 0


def _sort_mixed(matches: list[_Match]) -> list[InputSection]:
    """One rule with patterns that sort differently has no true order. GNU ld's is that of a search tree in which
    each section finds its place by its own keys, and an unsorted one goes last."""
    children: list[list[int]] = [[0, 0] for _ in matches]  # left and right; the root is 0, so 0 is no child
    last = 0
    for new, (section, keys) in enumerate(matches[1:], 1):
        node, side = (0, 0) if keys else (last, 1)
        while keys:
            side = _compare(keys, section, matches[node][0]) >= 0
            if not children[node][side]:
                break
            node = children[node][side]
        children[node][side] = new
        last = new if node == last and side else last
    ordered, stack = [], [(0, False)]
    while stack:
        node, is_due = stack.pop()
        if is_due:
            ordered.append(matches[node][0])
        else:
            left, right = children[node]
            stack += [(right, False)] * bool(right) + [(node, True)] + [(left, False)] * bool(left)
    return ordered


def flag_filter(rule: syntax.InputRule) -> tuple[int, int]:
    """The flags that INPUT_SECTION_FLAGS requires, and those that it forbids."""
    known = {name: value for name, value in vars(c).items() if name.startswith("SHF_")}
    for name in (*rule.with_flags, *rule.without_flags):
        if name not in known:
            raise LdtoolError(f"unknown section flag {name}", span=rule.span, help=did_you_mean(name, known))
    return sum({known[name] for name in rule.with_flags}), sum({known[name] for name in rule.without_flags})
