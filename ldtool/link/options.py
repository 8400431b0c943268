"""What a link was asked to do. `arguments` fills this in from GNU ld's command line."""

from __future__ import annotations

from typing import NamedTuple

from ldtool.diagnostics import Finding
from ldtool.script.syntax import Assignment, Script


class InputFile(NamedTuple):
    """An object, archive or script, with the position-dependent options in force where it was named."""

    name: str  # a path, or what follows -l
    is_library: bool = False
    whole_archive: bool = False
    is_binary: bool = False  # -b binary
    just_symbols: bool = False


class Group(NamedTuple):
    """The files between --start-group and --end-group."""

    files: list[InputFile | Group]


class SectionStart(NamedTuple):
    """--section-start, or -Ttext and its like, which give way to a script that reads their `segment`."""

    section: str
    address: int
    segment: str = ""


class LinkOptions:
    def __init__(self) -> None:
        # Files, scripts, --defsym and section addresses, in the order given: their order decides the result.
        self.inputs: list[InputFile | Group | Script | Assignment | SectionStart] = []
        self.default_script: Script | None = None  # -dT
        self.search_paths: list[str] = []  # -L and -T scripts' SEARCH_DIR, in order, with the sysroot applied
        self.only_command_line_paths = False  # -nostdlib
        self.sysroot = ""
        self.output: str | None = None
        self.output_format = ""  # --oformat
        self.emulation = ""  # -m
        self.entry: str | None = None

        self.undefined: list[str] = []  # -u
        self.required: list[str] = []  # --require-defined
        self.wrapped: list[str] = []
        self.allow_multiple_definitions = False
        self.report_unresolved = True
        self.unresolved_is_warning = False
        self.ignored_unresolved: list[str] = []
        self.define_common = False  # -d
        self.sort_common = ""  # "ascending" or "descending"
        self.warn_common = False

        self.relocatable = False
        self.defines_bounds = False  # -Ur: __start_ and __stop_ symbols, even though the link is partial
        self.pie = False
        self.dynamic_linker: str | None = None  # "" after --no-dynamic-linker
        self.hash_style = "sysv"  # or "gnu", "both"
        self.export_dynamic = False
        self.emit_relocations = False
        self.force_group_allocation = False

        self.gc_sections: bool | None = None  # None: off, unless a generated layout turns it on
        self.gc_keep_exported = False
        self.segment_starts: dict[str, int] = {}  # what SEGMENT_START reads: "text", "text-segment" ...
        self.sort_section = ""  # "name" or "alignment"
        self.orphan_handling = "place"  # or "warn", "error", "discard"
        self.orphan_lma = "gnu"  # or "vma"
        self.unique_orphans = False  # --unique
        self.unique_sections: list[str] = []  # --unique=GLOB
        self.check_sections = True
        self.relax: bool | None = None  # None: the target's default
        self.paged = True  # off after -n or -N
        self.writable_text = False  # -N
        self.max_page_size: int | None = None
        self.common_page_size: int | None = None
        self.separate_code = False
        self.executable_stack: bool | None = None
        self.stack_size: int | None = None  # -z stack-size
        self.z_keywords: set[str] = set()  # the other -z keywords that bear on -pie: "text", "now" ...
        self.build_id = ""  # "sha1", "md5", "uuid" or "0x..."
        self.eh_frame_header = False
        self.compress_debug = False
        self.strip = ""  # "debug" or "all"
        self.discard_locals = ""  # "temporary" (-X), "all" (-x) or "none"
        # The processor's own options, by long name without dashes: {"target2": "rel", "fix-v4bx": ""}.
        # "--no-x" is stored as {"x": "no"}, so that the last one wins.
        self.target_options: dict[str, str] = {}

        self.plugin: str | None = None
        self.plugin_options: list[str] = []

        # ldtool's own features, which the layers above `link` carry out.
        self.bank_options: dict[str, str] = {}  # by spelling, less any "=": {"-c": "board.cfg", "-d2": ""}
        self.board: str | None = None
        self.overlay_plan: str | None = None
        self.checksums: list[str] = []
        self.readable_map: str | None = None  # --map; "" for the output's name with .map
        self.why_live: list[str] = []
        self.strict = False
        self.silenced: list[str] = []

        self.fatal_warnings = False
        self.show_warnings = True  # -w
        self.keep_output_on_error = False  # --noinhibit-exec
        self.warn_mismatch = True
        self.warn_rwx_segments: bool | None = None  # None: the target's default
        self.warn_executable_stack: bool | None = None
        self.warn_section_align = False

        self.map_path: str | None = None  # -Map; "-" for standard output
        self.map_discarded = True  # --no-print-map-discarded
        self.cross_references = False
        self.print_memory_usage = False
        self.print_gc_sections = False
        self.trace_files = 0  # how many -t
        self.traced_symbols: list[str] = []
        self.dependency_file: str | None = None
        self.demangle = True
        self.verbose = False
        self.may_fork = False  # set by the command, whose process is its own
        self.show = ""  # "help" or "version" to print that and stop; "banner" for -v, which links too
        self.warnings: list[Finding] = []  # about the command line itself
