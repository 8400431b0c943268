"""Every option of GNU ld, and what ldtool does with it.

A row holds the spellings, the value's name ("[...]" if it may be left out), a line for --help, and the action: a method
of `arguments._Reader`, followed by its arguments after the value. The rows are plain constants, which load fastest.
"""

from __future__ import annotations

from typing import Any

Row = tuple[Any, ...]

# fmt: off
OPTIONS: dict[str, tuple[Row, ...]] = {
    "inputs and output": (
        ("-o --output", "FILE", "write the result to FILE (default: a.out)", "store", "output"),
        ("-T --script", "FILE", "lay the program out by this linker script", "script"),
        ("-dT --default-script", "FILE", "use this script unless -T gives one", "default_script"),
        ("-l --library", "NAME", "search libNAME.a, or with -l:FILE that file", "library"),
        ("-L --library-path", "FOLDER", "look here for libraries, and for scripts named later", "search_path"),
        ("-nostdlib", "", "look only in -L folders, ignoring SEARCH_DIR", "set", "only_command_line_paths", True),
        ("--sysroot", "FOLDER", "as --sysroot=FOLDER: what = or $SYSROOT means at the start of a path", "ignore"),
        ("-( --start-group", "", "search the archives up to --end-group until nothing is added", "start_group"),
        ("-) --end-group", "", "end the group", "end_group"),
        ("--whole-archive", "", "take every member of the archives that follow", "whole_archive", True),
        ("--no-whole-archive", "", "go back to taking only the members needed", "whole_archive", False),
        ("-b --format", "FORMAT", "read the files that follow as raw `binary`, or as `default`", "input_format"),
        ("--push-state", "", "save the state of --whole-archive", "push_state"),
        ("--pop-state", "", "restore it", "pop_state"),
        ("-R --just-symbols", "FILE", "take only the addresses of FILE's symbols, as for a ROM", "just_symbols"),
        ("-m", "EMULATION", "armelf, elf32lriscv or elf64lriscv (default: as the inputs)", "emulation"),
        ("--oformat", "FORMAT", "the output's format, by its GNU name", "store", "output_format"),
        ("-r -i -Ur --relocatable", "", "make an object that can be linked again", "set", "relocatable", True),
        ("-q --emit-relocs", "", "keep the relocations in the executable", "set", "emit_relocations", True),
        ("--force-group-allocation", "", "with -r, dissolve section groups", "set", "force_group_allocation", True),
        ("-plugin", "FILE", "the compiler's plugin for link-time optimisation", "plugin"),
        ("-plugin-opt", "OPTION", "pass OPTION to the plugin", "append", "plugin_options"),
    ),
    "symbols": (
        ("-e --entry", "SYMBOL", "start the program at SYMBOL, or at an address", "store", "entry"),
        ("--defsym", "SYMBOL=EXPRESSION", "define SYMBOL", "defsym"),
        ("-u --undefined", "SYMBOL", "take SYMBOL from an archive, and keep it", "append", "undefined"),
        ("--require-defined", "SYMBOL", "the same, and fail if nothing defines it", "append", "required"),
        ("--wrap", "SYMBOL", "call __wrap_SYMBOL instead; __real_SYMBOL is the original", "append", "wrapped"),
        ("--allow-multiple-definition", "", "let the first definition win", "set", "allow_multiple_definitions", True),
        ("--unresolved-symbols", "METHOD", "report-all, or ignore-all", "choose", "report_unresolved",
         (("report-all", True), ("ignore-all", False), ("ignore-in-object-files", False),
          ("ignore-in-shared-libs", True))),
        ("--no-undefined", "", "report undefined symbols (default)", "set", "report_unresolved", True),
        ("--ignore-unresolved-symbol", "SYMBOL", "let SYMBOL stay undefined", "append", "ignored_unresolved"),
        ("--warn-unresolved-symbols", "", "only warn of undefined symbols", "set", "unresolved_is_warning", True),
        ("--error-unresolved-symbols", "", "", "set", "unresolved_is_warning", False),
        ("-d -dc -dp", "", "give common symbols space even with -r", "set", "define_common", True),
        ("--sort-common --sort_common", "[ORDER]", "place commons by `descending` or `ascending` alignment",
         "choose", "sort_common", ((None, "descending"), "descending", "ascending")),
        ("-s --strip-all", "", "leave out symbols and debug information", "set", "strip", "all"),
        ("-S --strip-debug", "", "leave out debug information", "set", "strip", "debug"),
        ("-x --discard-all", "", "leave out local symbols", "set", "discard_locals", "all"),
        ("-X --discard-locals", "", "leave out the assembler's temporary labels", "set", "discard_locals", "temporary"),
        ("--discard-none", "", "keep every local symbol", "set", "discard_locals", "none"),
    ),
    "layout": (
        ("--gc-sections", "", "drop the sections that nothing refers to", "set", "gc_sections", True),
        ("--no-gc-sections", "", "", "set", "gc_sections", False),
        ("--gc-keep-exported", "", "but keep those with visible global symbols", "set", "gc_keep_exported", True),
        ("--section-start", "SECTION=ADDRESS", "run SECTION at ADDRESS, which is in hex", "section_start"),
        ("-Ttext", "ADDRESS", "the same for .text; also -Tdata and -Tbss", "segment_start", "text", ".text"),
        ("-Tdata", "ADDRESS", "", "segment_start", "data", ".data"),
        ("-Tbss", "ADDRESS", "", "segment_start", "bss", ".bss"),
        ("-Ttext-segment", "ADDRESS", "where the default script starts", "segment_start", "text-segment", ""),
        ("-Trodata-segment", "ADDRESS", "", "segment_start", "rodata-segment", ""),
        ("-Tldata-segment", "ADDRESS", "", "segment_start", "ldata-segment", ""),
        ("--sort-section", "KEY", "sort what each pattern matches by `name` or `alignment`",
         "choose", "sort_section", ("name", "alignment")),
        ("--orphan-handling", "MODE", "for sections that the script omits: place, warn, error or discard",
         "choose", "orphan_handling", ("place", "warn", "error", "discard")),
        ("--orphan-lma", "RULE", "load them at the previous section's offset (gnu) or where they run (vma)",
         "choose", "orphan_lma", ("gnu", "vma")),
        ("--unique", "[PATTERN]", "give each such section, or each match, an output section of its own", "unique"),
        ("--check-sections", "", "", "set", "check_sections", True),
        ("--no-check-sections", "", "let sections overlap", "set", "check_sections", False),
        ("-n --nmagic", "", "do not align segments to pages", "paging", False, False),
        ("-N --omagic", "", "the same, and make the code writable", "paging", False, True),
        ("--no-omagic", "", "", "paging", True, False),
        ("--build-id", "[STYLE]", "add a note that identifies the build: sha1, md5, uuid, 0xHEX or none", "build_id"),
        ("--eh-frame-hdr", "", "add a search table for .eh_frame", "set", "eh_frame_header", True),
        ("--no-eh-frame-hdr", "", "", "set", "eh_frame_header", False),
        ("--compress-debug-sections", "METHOD", "zlib or none", "choose", "compress_debug",
         (("none", False), ("zlib", True), ("zlib-gabi", True))),
        ("-z", "KEYWORD", "max-page-size=N, common-page-size=N, stack-size=N, [no]execstack,\n"
         "[no]separate-code, muldefs, defs, undefs, [no]text, now, lazy", "keyword"),
    ),
    "position-independent executables": (
        ("-pie --pic-executable", "", "make a program that relocates itself", "set", "pie", True),
        ("-no-pie", "", "", "set", "pie", False),
        ("-I --dynamic-linker", "PROGRAM", "name PROGRAM as its interpreter", "store", "dynamic_linker"),
        ("--no-dynamic-linker", "", "name none", "set", "dynamic_linker", ""),
        ("--hash-style", "STYLE", "sysv, gnu or both", "choose", "hash_style", ("sysv", "gnu", "both")),
        ("-E --export-dynamic", "", "list every global symbol in .dynsym", "set", "export_dynamic", True),
        ("--no-export-dynamic", "", "", "set", "export_dynamic", False),
    ),
    "ARM": (
        ("--target1-rel", "", "treat R_ARM_TARGET1 as relative", "target", "target1", "rel"),
        ("--target1-abs", "", "treat it as absolute (default)", "target", "target1", "abs"),
        ("--target2", "TYPE", "treat R_ARM_TARGET2 as rel (default), abs or got-rel", "target2"),
        ("--thumb-entry", "SYMBOL", "start at SYMBOL, in Thumb state", "target", "thumb-entry"),
        ("--fix-v4bx", "", "turn BX into MOV PC, for ARMv4", "target", "fix-v4bx", ""),
        ("--use-blx", "", "use BLX whatever the objects' architecture", "target", "use-blx", ""),
        ("--pic-veneer", "", "make veneers position-independent", "target", "pic-veneer", ""),
        ("--stub-group-size", "BYTES", "how much code shares one group of veneers", "stub_group_size"),
        ("--fix-cortex-a8", "", "avoid the Cortex-A8 branch erratum; also --no-...", "target", "fix-cortex-a8", ""),
        ("--no-fix-cortex-a8", "", "", "target", "fix-cortex-a8", "no"),
        ("--fix-arm1176", "", "avoid the ARM1176 BLX erratum; also --no-...", "target", "fix-arm1176", ""),
        ("--no-fix-arm1176", "", "", "target", "fix-arm1176", "no"),
        ("--no-merge-exidx-entries", "", "keep repeated unwind entries", "target", "merge-exidx-entries", "no"),
        ("--no-enum-size-warning", "", "accept objects whose enums differ", "target", "enum-size-warning", "no"),
        ("--no-wchar-size-warning", "", "accept objects whose wchar_t differs", "target", "wchar-size-warning", "no"),
        ("--vfp11-denorm-fix", "MODE", "", "only", "none"),
        ("--fix-stm32l4xx-629360", "[MODE]", "", "only", "none"),
    ),
    "RISC-V": (
        ("--relax", "", "", "set", "relax", True),
        ("--no-relax", "", "do not shorten calls and address loads", "set", "relax", False),
        ("--relax-gp", "", "", "target", "relax-gp", ""),
        ("--no-relax-gp", "", "do not shorten them by way of the gp register", "target", "relax-gp", "no"),
    ),
    "reports": (
        ("-Map", "FILE", "write a map in GNU's layout; % stands for the output's name", "store", "map_path"),
        ("-M --print-map", "", "print the map", "set", "map_path", "-"),
        ("--print-map-discarded", "", "", "set", "map_discarded", True),
        ("--no-print-map-discarded", "", "leave discarded sections out of the map", "set", "map_discarded", False),
        ("--cref", "", "list the files that define and use each symbol", "set", "cross_references", True),
        ("--print-memory-usage", "", "show how full each region is", "set", "print_memory_usage", True),
        ("--print-gc-sections", "", "list the sections that were dropped", "set", "print_gc_sections", True),
        ("--no-print-gc-sections", "", "", "set", "print_gc_sections", False),
        ("-t --trace", "", "list the input files; twice, archive members too", "trace"),
        ("-y --trace-symbol", "SYMBOL", "list the files that mention SYMBOL", "append", "traced_symbols"),
        ("--dependency-file", "FILE", "write the inputs as a rule for make", "store", "dependency_file"),
        ("--demangle", "[STYLE]", "", "set", "demangle", True),
        ("--no-demangle", "", "show C++ names as they are stored", "set", "demangle", False),
        ("--verbose --dll-verbose", "[LEVEL]", "say more about the link", "verbose"),
        ("-v -V", "", "print the version, and go on", "set", "show", "banner"),
        ("--version", "", "print the version", "set", "show", "version"),
        ("--help --target-help", "", "print this", "set", "show", "help"),
    ),
    "ldtool's own": (
        ("--board", "BOARD", "take the memory from a board file; with no script, the layout too", "store", "board"),
        ("--overlays", "FILE", "build the overlay tree in FILE, with its manager", "store", "overlay_plan"),
        ("--checksum", "SYMBOL=KIND", "store the image's crc32, stm32, sha256 or lpc sum there", "append", "checksums"),
        ("--map", "[FILE]", "write a map for people: text, or by suffix .json or .html", "readable_map"),
        ("--why-live", "SYMBOL", "print the references that kept SYMBOL in", "append", "why_live"),
        ("--strict", "", "make the findings of ldtool's checks errors", "set", "strict", True),
        ("--silence", "CHECK", "turn off one check by its name, or `all`", "append", "silenced"),
    ),
    "bank files": (
        ("-c", "FILE", "lay the program out by this bank file, not by a script", "bank"),
        ("-addr=", "ADDRESS", "with no bank file: put everything at ADDRESS", "bank"),
        ("-stack=", "BYTES", "the size of .stack (default: 0x1000)", "bank"),
        ("-heap=", "BYTES", "the size of .heap (default: 0x1000, if an allocator is linked)", "bank"),
        ("-heap1= -heap2= -heap3=", "BYTES", "the sizes of further heaps", "bank"),
        ("-start=", "SYMBOL", "the entry point (default: start, _start or Reset_Handler)", "bank"),
        ("-d0 -d1 -d2 -d3 -d4", "", "remove nothing, up to all that is unused (the default)", "bank"),
        ("-asm", "", "drop constructor and destructor sections too", "bank"),
    ),
    "warnings": (
        ("--fatal-warnings", "", "fail on any warning", "set", "fatal_warnings", True),
        ("--no-fatal-warnings", "", "", "set", "fatal_warnings", False),
        ("-w --no-warnings", "", "show no warnings", "no_warnings"),
        ("--noinhibit-exec --noinhibit_exec", "", "write the output despite errors",
         "set", "keep_output_on_error", True),
        ("--no-warn-mismatch", "", "accept objects built for different ABIs", "set", "warn_mismatch", False),
        ("--warn-common", "", "warn when common symbols are merged", "set", "warn_common", True),
        ("--warn-section-align", "", "warn when alignment moves a section", "set", "warn_section_align", True),
        ("--warn-rwx-segments", "", "warn of writable code; also --no-...", "set", "warn_rwx_segments", True),
        ("--no-warn-rwx-segments", "", "", "set", "warn_rwx_segments", False),
        ("--warn-execstack", "", "warn of an executable stack; also --no-...", "set", "warn_executable_stack", True),
        ("--no-warn-execstack", "", "", "set", "warn_executable_stack", False),
    ),
}

NO_EFFECT: tuple[Row, ...] = (
    ("-Bsymbolic -Bno-symbolic -Bsymbolic-functions "
     "-Bstatic -static -dn -non_shared -Bdynamic -dy -call_shared --as-needed --no-as-needed -EL -g -p -Qy -qmagic "
     "--accept-unknown-input-arch --no-accept-unknown-input-arch --add-needed --no-add-needed --allow-shlib-undefined "
     "--no-allow-shlib-undefined --copy-dt-needed-entries --no-copy-dt-needed-entries --ctf-variables "
     "--no-ctf-variables --disable-new-dtags --embedded-relocs --enable-non-contiguous-regions-warnings --long-plt "
     "--no-keep-memory --no-pipeline-knowledge --stats --strip-discarded --undefined-version --no-undefined-version "
     "--no-warn-search-mismatch --warn-alternate-em --warn-constructors --warn-multiple-gp --warn-once "
     "--warn-shared-textrel --warn-textrel", "", "", "ignore"),
    ("-a -A --architecture -assert -O -rpath-link --ctf-share-types --max-cache-size -flto-partition -fuse-ld",
     "VALUE", "", "ignore"),
    ("-flto --map-whole-files --no-map-whole-files", "[VALUE]", "", "ignore"),
    ("-G --gpsize", "SIZE", "", "small_data_size"),
    ("-flavor", "NAME", "", "only", "gnu"),
    ("-init", "SYMBOL", "", "only", "_init"),
    ("-fini", "SYMBOL", "", "only", "_fini"),
)

# These shape only the dynamic sections, so they are refused only where there are some.
DYNAMIC_ONLY: tuple[Row, ...] = (
    ("-Bgroup --default-symver --default-imported-symver --dynamic-list-data --dynamic-list-cpp-new "
     "--dynamic-list-cpp-typeinfo --enable-new-dtags", "", "", "dynamic_only"),
    ("-h -soname -rpath -P --audit --depaudit --dynamic-list --exclude-libs --export-dynamic-symbol "
     "--export-dynamic-symbol-list --spare-dynamic-tags --version-script --version-exports-section",
     "VALUE", "", "dynamic_only"),
)

REFUSED: tuple[Row, ...] = (
    ("-shared -Bshareable -f --auxiliary -F --filter", "[VALUE]", "", "refuse", "ldtool makes no shared libraries"),
    ("-EB --be8", "", "", "refuse", "ldtool links only little-endian code"),
    ("--cmse-implib --in-implib --out-implib", "[VALUE]", "", "refuse", "ldtool makes no import libraries"),
    ("--mri-script", "[VALUE]", "", "refuse", "write the layout as a GNU ld script, and pass it with -T"),
    ("--hash-size --reduce-memory-overheads", "[VALUE]", "", "refuse",
     "leave it out: it only tunes GNU ld, where it can also reorder common symbols and veneers"),
    ("-Y --disable-multiple-abs-defs --enable-non-contiguous-regions --error-handling-script --fix-v4bx-interworking "
     "--force-exe-suffix --no-define-common --no-strip-discarded --package-metadata --print-output-format "
     "--print-sysroot --retain-symbols-file --split-by-file --split-by-reloc --task-link --traditional-format",
     "[VALUE]", "", "refuse", ""),
)

Z_KEYWORDS: tuple[Row, ...] = (
    ("max-page-size", "page_size", "max_page_size"),
    ("common-page-size", "page_size", "common_page_size"),
    ("stack-size", "stack_size"),
    ("execstack", "set", "executable_stack", True),
    ("noexecstack", "set", "executable_stack", False),
    ("separate-code", "set", "separate_code", True),
    ("noseparate-code", "set", "separate_code", False),
    ("muldefs", "set", "allow_multiple_definitions", True),
    ("defs", "set", "report_unresolved", True),
    ("undefs", "set", "report_unresolved", False),
    ("text", "switch", "text", True),
    ("notext textoff", "switch", "text", False),
    ("now", "switch", "now", True),
    ("lazy", "switch", "now", False),
    ("nocombreloc", "switch", "nocombreloc", True),
    ("combreloc", "switch", "nocombreloc", False),
    ("nocommon nocopyreloc norelro nostart-stop-gc nounique nounique-symbol", "ignore"),
    ("global globalaudit initfirst interpose loadfltr nodefaultlib nodelete nodlopen nodump origin unique",
     "dynamic_only"),
    ("start-stop-visibility", "only", "protected"),
    ("common start-stop-gc unique-symbol", "refuse", ""),
)
# fmt: on

EMULATIONS = ("armelf", "elf32lriscv", "elf64lriscv")

# With one dash, these would swallow `-o magic`, `-u ndefined-version` and the like, written without the space.
TWO_DASHES_ONLY = {
    *("omagic", "no-omagic", "output", "oformat", "undefined-version", "map"),
    *("export-dynamic-symbol", "export-dynamic-symbol-list"),
}
# GNU ld 2.40 lacks these, so they must not make one of its abbreviations ambiguous.
NEVER_ABBREVIATED = {
    *("orphan-lma", "relax-gp", "no-relax-gp", "flavor", "board", "overlays", "checksum", "map", "why-live", "strict"),
    *(
        "silence",
        "addr=",
        "stack=",
        "heap=",
        "heap1=",
        "heap2=",
        "heap3=",
        "start=",
        "asm",
        "d0",
        "d1",
        "d2",
        "d3",
        "d4",
    ),
}
