"""Turns GNU ld's command line into LinkOptions. `option_table` says which of the actions below each option takes."""

from __future__ import annotations

import os
from typing import Any

from ldtool import __version__
from ldtool.diagnostics import Finding, LdtoolError, did_you_mean
from ldtool.link import command_line, option_table
from ldtool.link.options import Group, InputFile, LinkOptions, SectionStart
from ldtool.script import reader
from ldtool.script.syntax import Command, Script

_ELF_FORMATS = ("default", "elf32-littlearm", "elf32-littleriscv", "elf64-littleriscv", "elf32-little", "elf64-little")


def parse_arguments(arguments: list[str]) -> LinkOptions:
    words = command_line.expand_response_files(arguments)
    state = _Reader(words)
    for spelling, (_, _, _, action, *details), value in command_line.cut(words):
        state.act(spelling, action, value, details)
        if state.options.show in ("help", "version"):
            return state.options
    return state.finish()


def version_text(full: bool) -> str:
    """Build systems look for "GNU ld" at the start of the first line, and take its only number as the version."""
    banner = "GNU ld (compatible linker: ldtool) 2.40"
    return f"{banner}\nThis is ldtool {__version__}. It is not GNU ld, but takes its arguments." if full else banner


def help_text() -> str:
    from ldtool.link.option_help import describe_options

    return describe_options()


class _Reader:
    def __init__(self, words: list[str]) -> None:
        self.options = LinkOptions()
        for word in words:  # it holds for the paths before it too
            if word.startswith("--sysroot="):
                self.options.sysroot = word.removeprefix("--sysroot=").rstrip("/")
        self._spelling = ""
        self._given: set[str] = set()
        self._whole_archive = False
        self._is_binary = False
        self._pushed: list[bool] = []
        self._groups: list[Group] = []
        self._scripts: dict[str, Script] = {}
        self._default_script: str | None = None
        self._dynamic_only: list[str] = []

    def act(self, spelling: str, action: str, value: str | None, details: list[Any]) -> None:
        self._spelling = spelling
        self._given.add(spelling)
        getattr(self, f"_on_{action}")(value, *details)

    def finish(self) -> LinkOptions:
        options = self.options
        if self._groups:
            self._warn("--start-group has no --end-group, so the group runs to the end")
        if self._default_script is not None and not self._scripts:
            options.default_script = self._read_script(self._default_script)
        if options.plugin_options and options.plugin is None:
            raise LdtoolError("-plugin-opt was given without -plugin")
        if self._dynamic_only and (options.pie or options.gc_keep_exported):
            other = "-pie" if options.pie else "--gc-keep-exported"
            raise LdtoolError(f"{self._dynamic_only[0]} is not supported together with {other}")
        if options.dynamic_linker == "" and (
            options.export_dynamic or any("dynamic-list" in word for word in self._given)
        ):
            raise LdtoolError("exporting symbols is not supported together with --no-dynamic-linker")
        if options.relocatable:
            self._adjust_for_relocatable()
        if options.map_path is not None:
            options.map_path = self._map_path(options.map_path, options.output or "a.out")
        return options

    def _adjust_for_relocatable(self) -> None:
        options = self.options
        if options.pie:
            raise LdtoolError("-r and -pie cannot be used together")
        options.defines_bounds = "-Ur" in self._given
        options.check_sections &= "--check-sections" in self._given
        if options.strip == "all":  # the next link needs the global symbols
            options.strip = "debug"
            options.discard_locals = options.discard_locals or "all"

    def _map_path(self, path: str, output: str) -> str | None:
        if not path:
            self._warn("-Map names no file, so no map is written")
            return None
        before, percent, after = path.partition("%")
        if percent:
            return before + output + (after or ".map")
        return os.path.join(path, os.path.basename(output) + ".map") if os.path.isdir(path) else path

    def _warn(self, message: str, help: str = "") -> None:
        self.options.warnings.append(Finding(message, help=help, severity="warning"))

    def _unsupported(self, value: str | None, known: Any) -> LdtoolError:
        return LdtoolError(f"{self._spelling} does not support {value!r}", help=f"use {' or '.join(known)}")

    def _number(self, text: str | None, is_hex: bool = False) -> int:
        digits = (text or "").lower()
        base = 16 if is_hex or digits.startswith("0x") else 8 if digits.startswith("0") else 10
        digits = digits.removeprefix("0x")
        if not 0 < len(digits) < 64 or digits.strip("0123456789abcdef"[:base]) or int(digits, base) >> 64:
            raise LdtoolError(f"{self._spelling} needs a {'hex ' * is_hex}number, but was given {text or ''!r}")
        return int(digits, base)

    # Actions that many options share

    def _on_set(self, _: str | None, field: str, setting: object) -> None:
        setattr(self.options, field, setting)

    def _on_store(self, value: str, field: str) -> None:
        setattr(self.options, field, value)

    def _on_append(self, value: str, field: str) -> None:
        getattr(self.options, field).append(value)

    def _on_choose(self, value: str | None, field: str, choices: tuple[Any, ...]) -> None:
        settings: dict[Any, Any] = dict(choice if isinstance(choice, tuple) else (choice, choice) for choice in choices)
        choice = value and value.lower()
        if choice not in settings:
            raise self._unsupported(value, filter(None, settings))
        setattr(self.options, field, settings[choice])

    def _on_target(self, value: str, name: str, setting: str | None = None) -> None:
        self.options.target_options[name] = value if setting is None else setting

    def _on_ignore(self, _: str | None) -> None:
        pass

    def _on_only(self, value: str | None, default: str) -> None:
        if value != default:
            raise LdtoolError(f"{self._spelling}{f'={value}' if value else ''} is not supported")

    def _on_dynamic_only(self, _: str | None) -> None:
        self._dynamic_only.append(self._spelling)

    def _on_refuse(self, _: str | None, hint: str) -> None:
        raise LdtoolError(f"{self._spelling} is not supported", help=hint)

    # Inputs

    def _add(self, item: InputFile | Group) -> None:
        (self._groups[-1].files if self._groups else self.options.inputs).append(item)

    def _on_file(self, path: str) -> None:
        self._add(
            InputFile(reader.under_sysroot(path, self.options.sysroot), False, self._whole_archive, self._is_binary)
        )

    def _on_library(self, name: str) -> None:
        self._add(InputFile(name, True, self._whole_archive, self._is_binary))

    def _on_just_symbols(self, path: str) -> None:
        if os.path.isfile(path):
            self._add(InputFile(path, just_symbols=True))
            return
        self._on_dynamic_only(path)  # anything else is taken for a run-time search path
        if not os.path.isdir(path):
            self._warn(f"{self._spelling} {path} gives no symbols, as there is no such file")

    def _on_search_path(self, folder: str) -> None:
        self.options.search_paths.append(reader.under_sysroot(folder, self.options.sysroot))

    def _on_start_group(self, _: None) -> None:
        group = Group([])
        self._add(group)
        self._groups.append(group)

    def _on_end_group(self, _: None) -> None:
        if not self._groups:
            raise LdtoolError("--end-group has no --start-group")
        self._groups.pop()

    def _on_whole_archive(self, _: None, setting: bool) -> None:
        self._whole_archive = setting

    def _on_push_state(self, _: None) -> None:
        self._pushed.append(self._whole_archive)

    def _on_pop_state(self, _: None) -> None:
        if not self._pushed:
            raise LdtoolError("--pop-state has no --push-state")
        self._whole_archive = self._pushed.pop()

    def _on_input_format(self, name: str) -> None:
        if name != "binary" and name not in _ELF_FORMATS:
            raise self._unsupported(name, ["binary", "default"])
        self._is_binary = name == "binary"

    def _on_plugin(self, path: str) -> None:
        if self.options.plugin not in (None, path):
            raise LdtoolError("only one -plugin is supported", f"given {self.options.plugin} and {path}")
        self.options.plugin = path

    # Scripts

    def _on_script(self, name: str) -> None:
        if name in self._scripts:
            raise LdtoolError(f"the linker script {name} is given twice")
        self._scripts[name] = self._read_script(name)
        self.options.inputs.append(self._scripts[name])

    def _on_default_script(self, name: str) -> None:
        self._default_script = name

    def _on_defsym(self, text: str) -> None:
        self.options.inputs.append(reader.parse_defsym(text))

    def _read_script(self, name: str) -> Script:
        options = self.options
        path = reader.find_script(name, options.search_paths)
        if path is None:
            places = ", ".join(["the current folder", *options.search_paths])
            hint = "-T looks only in the -L folders that come before it"
            raise LdtoolError(f"cannot find the linker script {name}", f"looked in {places}", help=hint)
        script = reader.read_script(path, options.search_paths, options.sysroot, not options.only_command_line_paths)
        for command in script.statements:
            if isinstance(command, Command):
                if command.keyword == "SEARCH_DIR" and not options.only_command_line_paths:
                    self._on_search_path(command.names[0])
                elif command.keyword == "VERSION":
                    self._dynamic_only.append(f"VERSION ({command.span})")
        return script

    # Layout

    def _on_section_start(self, value: str) -> None:
        section, equals, address = value.partition("=")
        if not section or not equals:
            raise LdtoolError(f"--section-start needs SECTION=ADDRESS, but was given {value!r}")
        self.options.inputs.append(SectionStart(section, self._number(address, is_hex=True)))

    def _on_segment_start(self, value: str, segment: str, section: str) -> None:
        self.options.segment_starts[segment] = address = self._number(value, is_hex=True)
        if section:
            self.options.inputs.append(SectionStart(section, address, segment))

    def _on_bank(self, value: str | None) -> None:
        self.options.bank_options[self._spelling.removesuffix("=")] = value or ""

    def _on_readable_map(self, path: str | None) -> None:
        self.options.readable_map = path or ""

    def _on_unique(self, pattern: str | None) -> None:
        if pattern is None:
            self.options.unique_orphans = True
        else:
            self.options.unique_sections.append(pattern)

    def _on_paging(self, _: None, paged: bool, writable_text: bool) -> None:
        self.options.paged = paged
        self.options.writable_text = writable_text

    def _on_build_id(self, style: str | None) -> None:
        style = "sha1" if style is None else style
        digits = style[2:].replace("-", "").replace(":", "").lower()
        if style.startswith("0x") and digits and len(digits) % 2 == 0 and not digits.strip("0123456789abcdef"):
            style = f"0x{digits}"
        elif style not in ("sha1", "md5", "uuid", "none"):
            raise self._unsupported(style, ["sha1", "md5", "uuid", "none", "0x and pairs of hex digits"])
        self.options.build_id = "" if style == "none" else style

    def _on_keyword(self, keyword: str) -> None:
        name, equals, value = keyword.partition("=")
        rows = {spelling: row for spellings, *row in option_table.Z_KEYWORDS for spelling in spellings.split()}
        if name in rows:
            self.act(f"-z {name}", rows[name][0], value if equals else None, rows[name][1:])
        else:  # GNU ld goes on too, and for bare metal relro is among those that it does not know
            self._warn(f"-z {keyword} is ignored", "" if name == "relro" else did_you_mean(name, rows, 0.8))

    def _on_switch(self, _: None, keyword: str, setting: bool) -> None:
        (self.options.z_keywords.add if setting else self.options.z_keywords.discard)(keyword)

    def _on_page_size(self, value: str | None, field: str) -> None:
        size = self._number(value)
        if size.bit_count() != 1:
            raise LdtoolError(f"{self._spelling} needs a power of two, but was given {value}")
        setattr(self.options, field, size)

    def _on_stack_size(self, value: str | None) -> None:
        self.options.stack_size = self._number(value)

    # Processors

    def _on_emulation(self, name: str) -> None:
        if name not in option_table.EMULATIONS:
            if name.startswith(("cpu=", "arch=", "abi=", "thumb", "float-abi=", "fpu=")):
                raise LdtoolError(f"unknown option -m{name}", help="that is an option of the compiler: leave it out")
            raise self._unsupported(name, option_table.EMULATIONS)
        self.options.emulation = name

    def _on_small_data_size(self, value: str) -> None:
        self._number(value)  # without a number, -G means -shared

    def _on_target2(self, kind: str) -> None:
        if kind not in (known := ("rel", "abs", "got-rel")):
            raise self._unsupported(kind, known)
        self.options.target_options["target2"] = kind

    def _on_stub_group_size(self, value: str) -> None:
        size = self._number(value.removeprefix("-"))
        self.options.target_options["stub-group-size"] = str(-size if value.startswith("-") else size)

    # Messages

    def _on_trace(self, _: None) -> None:
        self.options.trace_files += 1

    def _on_verbose(self, _: str | None) -> None:
        self.options.verbose = True
        self.options.show = "banner"

    def _on_no_warnings(self, _: None) -> None:
        self.options.show_warnings = self.options.fatal_warnings = False
