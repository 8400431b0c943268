"""The options of `ldtool objcopy`, some of which `ldtool merge` shares, as a table."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ldtool.cli import objcopy_values as value
from ldtool.cli.parser import Parser
from ldtool.diagnostics import LdtoolError
from ldtool.image.numbers import parse_number
from ldtool.objcopy.options import Options


class Option(NamedTuple):
    usage: str  # its spellings, then the name of its value if it takes one
    fields: str  # those of `Options` that it sets, or adds to
    meaning: Callable[[str], object] | str | bool  # how to read the value, or for a switch what it stands for
    help: str

    @property
    def spellings(self) -> list[str]:
        return [word for word in self.usage.split() if word.startswith("-")]

    @property
    def is_list(self) -> bool:
        return any(Options._field_defaults[field] == () for field in self.fields.split())


# fmt: off
OPTIONS = {
    "formats": [
        Option("-O --output-target --output-format FORMAT", "output_format", str,
               "binary, ihex, srec, verilog, uf2, or an ELF target such as elf32-littlearm"),
        Option("-I --input-target --input-format FORMAT", "input_format", str, "needed only for -I binary"),
        Option("-F --target FORMAT", "input_format output_format", str, "both -I and -O"),
        Option("-B --binary-architecture NAME", "", value.architecture, "accepted: -O settles the processor"),
    ],
    "images": [
        Option("--gap-fill BYTE", "gap_fill", value.byte, "fill the gaps between sections"),
        Option("--pad-to ADDRESS", "pad_to", value.address, "lengthen the image up to a load address"),
        Option("--set-start ADDRESS", "set_start", value.address, "set the entry point"),
        Option("--split", "split", True, "write one file for each memory bank, named OUT-BANK"),
        Option("--board BOARD", "banks", value.banks_of, "split at this board's banks, not at gaps over 1 MB"),
        Option("--family CHIP", "family", value.family, "the UF2 family id: a name such as rp2040, or a number"),
        Option("--ihex-linear", "linear_hex", True, "use linear address records only, never segment records"),
        Option("--srec-len N", "srec_length", value.address, "the data bytes in an S-record"),
        Option("--srec-forceS3", "srec_force_s3", True, "use 32-bit addresses in every S-record"),
        Option("--verilog-data-width N", "verilog_width", value.verilog_width, "the bytes in a Verilog word"),
    ],
    "sections": [
        Option("-j --only-section PATTERN", "only_sections", str, "keep only these; a leading ! makes an exception"),
        Option("-R --remove-section PATTERN", "remove_sections", str, "leave these out"),
        Option("--keep-section PATTERN", "keep_sections", str, "keep these, whatever else would remove them"),
        Option("--remove-relocations PATTERN", "remove_relocations", str, "leave out their relocations"),
        Option("--update-section NAME=FILE", "update_sections", value.pair, "replace a section's contents"),
        Option("--add-section NAME=FILE", "add_sections", value.pair, "add a section"),
        Option("--dump-section NAME=FILE", "dump_sections", value.pair, "save a section's contents"),
        Option("--rename-section OLD=NEW[,FLAGS]", "rename_sections", value.rename, "rename a section"),
        Option("--set-section-flags PATTERN=FLAGS", "section_marks", value.section_marks,
               "such as alloc,load,readonly,data,contents"),
        Option("--set-section-alignment PATTERN=N", "section_alignments", value.alignment, "set their alignment"),
        Option("--prefix-sections TEXT", "prefix_sections", str, "put TEXT before every section's name"),
        Option("--prefix-alloc-sections TEXT", "prefix_alloc_sections", str, "likewise, if it takes memory"),
        Option("--reverse-bytes N", "reverse_bytes", value.even_count, "reverse every N bytes"),
    ],
    "addresses": [
        Option("--change-addresses --adjust-vma N", "change_addresses change_start", parse_number,
               "add N to every address, and to the entry point"),
        Option("--change-section-lma PATTERN{=,+,-}N", "lma_moves", value.move, "change load addresses"),
        Option("--change-section-vma PATTERN{=,+,-}N", "vma_moves", value.move, "change run addresses"),
        Option("--change-section-address --adjust-section-vma PATTERN{=,+,-}N", "lma_moves vma_moves", value.move,
               "change both"),
        Option("--change-start --adjust-start N", "change_start", parse_number, "add N to the entry point"),
        Option("--no-change-warnings --no-adjust-warnings", "change_warnings", False,
               "say nothing when a section is not there"),
        Option("--change-warnings --adjust-warnings", "change_warnings", True, "the default"),
    ],
    "symbols and debug information": [
        Option("-S --strip-all", "strip", "all", "remove symbols, relocations and debug information"),
        Option("-g --strip-debug", "strip", "debug", "remove debug information"),
        Option("--strip-unneeded", "strip", "unneeded", "remove that, and the symbols that no link needs"),
        Option("--only-keep-debug", "strip", "all-but-debug", "remove the program's contents instead"),
        Option("--add-gnu-debuglink FILE", "debug_link", str, "tell debuggers where the debug information is"),
        Option("-x --discard-all", "discard", "all", "remove local symbols"),
        Option("-X --discard-locals", "discard", "labels", "remove the compiler's own labels"),
        Option("-N --strip-symbol NAME", "strip_symbols", str, "remove a symbol"),
        Option("--strip-unneeded-symbol NAME", "strip_unneeded_symbols", str, "likewise, unless a relocation needs it"),
        Option("-K --keep-symbol NAME", "keep_symbols", str, "keep a symbol"),
        Option("--keep-file-symbols", "keep_file_symbols", True, "keep the names of source files"),
        Option("-L --localize-symbol NAME", "localize_symbols", str, "make a symbol local"),
        Option("-G --keep-global-symbol NAME", "keep_global_symbols", str, "make all others local"),
        Option("--localize-hidden", "localize_hidden", True, "make hidden symbols local"),
        Option("--globalize-symbol NAME", "globalize_symbols", str, "make a symbol global"),
        Option("-W --weaken-symbol NAME", "weaken_symbols", str, "make a symbol weak"),
        Option("--weaken", "weaken", True, "make every global symbol weak"),
        *(Option(f"--{verb}-symbols FILE", verb.replace("-", "_") + "_symbols", value.names_in,
                 f"--{verb}-symbol for each line")
          for verb in ("strip", "strip-unneeded", "keep", "localize", "keep-global", "globalize", "weaken")),
        Option("-w --wildcard", "wildcard", True, "take those names as patterns"),
        Option("--redefine-sym OLD=NEW", "redefine_symbols", value.pair, "rename a symbol"),
        Option("--redefine-syms FILE", "redefine_symbols", value.pairs_in, "likewise, for each line of OLD NEW"),
        Option("--prefix-symbols TEXT", "prefix_symbols", str, "put TEXT before every symbol's name"),
        Option("--add-symbol NAME=[SECTION:]N[,FLAGS]", "add_symbols", value.new_symbol, "add a symbol"),
    ],
    "warnings": [
        Option("--silence NAME", "silenced", str, "leave out the warnings of that name, or `all`"),
        Option("--strict", "strict", True, "make warnings errors, and then write nothing"),
    ],
    "files": [
        Option("-p --preserve-dates", "preserve_dates", True, "give the output the input's dates"),
        Option("-v --verbose", "verbose", True, "name each file that is written"),
        Option("-D --enable-deterministic-archives", "", True, "accepted: every output is deterministic"),
    ],
}
# fmt: on


class _Store(argparse.Action):
    """Collects the fields of `Options` in `settings`."""

    def __call__(self, parser: object, namespace: argparse.Namespace, text: Any, spelling: str | None = None) -> None:
        option: Option = self.const
        try:
            result = option.meaning(text) if callable(option.meaning) else option.meaning
        except LdtoolError as error:
            raise LdtoolError(f"{spelling}: {error.findings[0].message}", help=error.findings[0].help) from None
        for field in option.fields.split():
            if option.is_list:
                namespace.settings.setdefault(field, []).extend(result if isinstance(result, list) else [result])
            else:
                namespace.settings[field] = result


def add_options(parser: Parser, title: str, options: Iterable[Option]) -> None:
    group = parser.add_argument_group(title)
    for option in options:
        count, name = (None, option.usage.split()[-1]) if callable(option.meaning) else (0, None)
        group.add_argument(*option.spellings, action=_Store, const=option, nargs=count, metavar=name, help=option.help)


def parse(parser: Parser, arguments: list[str]) -> tuple[argparse.Namespace, Options]:
    """As with GNU's tools, an option's value may start with a dash, and a long option may be cut short."""
    known = {spelling: option for group in OPTIONS.values() for option in group for spelling in option.spellings}
    joined = []
    words = iter(arguments)
    for word in words:
        name, equals, rest = word.partition("=")
        if name.startswith("--") and name not in (*known, "--", "--output"):  # the last is merge's own
            candidates = {known[spelling] for spelling in known if spelling.startswith(name)}
            word = candidates.pop().spellings[-1] + equals + rest if len(candidates) == 1 else word
        if word in known and callable(known[word].meaning) and (following := next(words, None)) is not None:
            joined += [f"{word}={following}"] if following.startswith("-") else [word, following]
        else:
            joined.append(word)
    parser.set_defaults(settings={})
    found = parser.parse(_take_lists(parser, joined))
    options = Options(**found.settings)
    return found, options._replace(split=options.split or bool(options.banks))


def _take_lists(parser: Parser, arguments: list[str]) -> list[str]:
    """Stores the options that can come in thousands, since argparse takes the square of their number."""
    found = argparse.Namespace(settings=parser.get_default("settings"))
    rest: list[str] = []
    words = iter(arguments)
    for word in words:
        spelling, equals, text = word.partition("=")
        if spelling not in parser._option_string_actions:
            spelling, equals, text = word[:2], "attached", word[2:]
        action = parser._option_string_actions.get(spelling)
        is_list = isinstance(action, _Store) and action.const.is_list
        if action and is_list and (given := text if equals else next(words, None)) is not None:
            action(parser, found, given, spelling)
        else:
            rest += [word, *words] if word == "--" else [word]
    return rest
