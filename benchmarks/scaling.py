"""Ten times as much of one thing may cost twelve times the time and memory.

The growth is also given net of start-up, which is stricter and much noisier.

Each case writes its inputs for a given count, and returns the linker's arguments.
"""

import contextlib
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import ARM, LDTOOL, RISCV, Job, Table, measure, run, verdict

_LIMIT = 12
_START = ".globl _start\n_start: bx lr\n"


def _assemble(name, lines, cpu="cortex-m3"):
    run(ARM + "as", f"-mcpu={cpu}", "-o", name, input=".syntax unified\n.thumb\n" + "\n".join(lines) + "\n")
    return name


def _function(n, body="bx lr", section=".text.f"):
    return f'.section {section}{n}, "ax"\n.globl f{n}\n.type f{n}, %function\nf{n}: {body}'


def _script(lines):
    Path("layout.lds").write_text("SECTIONS {\n" + "\n".join(lines) + "\n}\n")
    return "-Tlayout.lds"


def _chain_of_files(count):
    """Objects of which each calls the next. Assembling one and renumbering its copies saves a process for each."""
    template = Path(_assemble("template.o", [_function("AAAAAA", "bl fBBBBBB")])).read_bytes()
    for n in range(count):
        numbered = template.replace(b"AAAAAA", b"%06d" % n).replace(b"BBBBBB", b"%06d" % ((n + 1) % count))
        Path(f"part{n}.o").write_bytes(numbered)
    Path("parts").write_text("\n".join(f"part{n}.o" for n in reversed(range(count))))
    return _assemble("start.o", [_START, "bl f000000"])


def objects(count):
    return [_chain_of_files(count), "@parts"]


def archive_members(count):
    start = _chain_of_files(count)
    run(ARM + "ar", "qcs", "chain.a", "@parts")
    return [start, "chain.a"]


def sections(count):
    functions = [_function(n, f"bl f{(n + 1) % count}") for n in range(count)]
    return [_assemble("a.o", [_START, "bl f0", *functions]), "--gc-sections"]


def symbols(count):
    return [_assemble("a.o", [_START, *(f".globl s{n}\ns{n}: .word s{n * 7 % count}" for n in range(count))])]


def commons(count):
    return [_assemble("a.o", [_START, *(f".comm c{n}, {1 + n % 9}, 4" for n in range(count))])]


def merged_strings(count):
    strings = [f'.L{n}: .asciz "string {n // 2}"' for n in range(count)]
    pointers = [f".word .L{n}" for n in range(count)]
    return [_assemble("a.o", [_START, *pointers, '.section .rodata.str1.1, "aMS", %progbits, 1', *strings])]


def _with_rules(rule, count):
    source = _assemble("a.o", [_START, *map(_function, range(count))])
    return [source, _script([".text : {", *(rule.format(n=n) for n in range(count)), "*(.text) }"])]


def rules_by_file(count):
    rules = [f"*part{n}.o(.text*)" for n in range(count)]
    return [*objects(count), _script([".text : {", *rules, "*(.text) }"])]


def output_sections(count):
    outputs = [f".out{n} : {{ *(.text.f{n}) }} .empty{n} : {{ mark{n} = .; }} end{n} = .;" for n in range(count)]
    return [_assemble("a.o", [_START, *map(_function, range(count))]), _script([".text : { *(.text) }", *outputs])]


def assignments(count):
    return [_assemble("a.o", [_START]), _script([".text : { *(.text) }", *(f"s{n} = . + {n};" for n in range(count))])]


def orphans(count):
    lines = [f'.section own{n}, "{("ax", "a", "aw")[n % 3]}"\n.word {n}' for n in range(count)]
    return [_assemble("a.o", [_START, *lines]), _script([".text : { *(.text) }"])]


def groups(count, *options):
    lines = [f'.section .text.g{n}, "axG", %progbits, g{n}, comdat\n.weak g{n}\ng{n}: bl _start' for n in range(count)]
    return [_assemble("a.o", [_START, *lines]), _assemble("b.o", lines), *options]


def veneers(count, *options):
    near = [_function(n, f"bl f{count + n}") for n in range(count)]
    far = [_function(count + n, section=".far") for n in range(count)]
    script = _script([".text : { *(.text*) }", ".far 0x20000000 : { *(.far*) }"])
    return [_assemble("a.o", [_START, *near, *far]), script, *options]


def erratum_branches(count):
    """Each straddles a page boundary in the way that a Cortex-A8 gets wrong."""
    lines = [
        f".org {n * 4096 + 4090}\n.globl f{n}\n.thumb_func\nf{n}: nop.w\nb.w f{n}\nbl _start" for n in range(count)
    ]
    return [_assemble("a.o", [".balign 4096", _START, *lines], "cortex-a8"), "--stub-group-size=100000000"]


def imports(count):
    return [_assemble("a.o", [_START, ".data", *(f".weak w{n}\n.word w{n}" for n in range(count))]), "-pie"]


def relaxations(count):
    """Functions in one section that call near and far, and load variables by absolute and by relative address."""
    lines, functions = [".globl _start", "_start:"], max(count // 8, 1)
    for n in range(functions):
        lines += [f".p2align 2\n.globl f{n}\n.type f{n}, @function\nf{n}:"]
        lines += [f"call f{(n + step) % functions}" for step in (1, 60, 1000, functions // 2)]
        lines += [f"lui a0, %hi(v{n % 256})\nlw a0, %lo(v{n % 256})(a0)", f"lla a1, v{n % 256}"] * 2
        lines += [f"ret\n.size f{n}, . - f{n}"]
    lines += [".data", *(f"v{n}: .skip 24" for n in range(256)), ""]
    run(RISCV + "as", "-march=rv32imac", "-o", "a.o", input="\n".join(lines))
    return ["-melf32lriscv", "a.o"]


def _row(case, count):
    with tempfile.TemporaryDirectory() as scratch:
        jobs = []
        for size in (1, count, 10 * count):
            with contextlib.chdir(folder := tempfile.mkdtemp(dir=scratch)):
                jobs.append(Job([["env", "-C", folder, LDTOOL, "link", *case(size), "-Map=a.map"]]))
        least, small, large = measure(*jobs)
    time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    net = (large.seconds - least.seconds) / (small.seconds - least.seconds)
    growths = [f"{time:.1f}x", f"{net:.0f}x", f"{memory:.1f}x"]
    return [f"{count:,}", str(small), str(large), *growths, verdict(f"{_LIMIT}x", max(time, memory) <= _LIMIT)]


CASES = {
    "Objects": (objects, 1000),
    "Archive members, in a chain": (archive_members, 1000),
    "Sections": (sections, 5000),
    "Symbols": (symbols, 10_000),
    "Commons": (commons, 10_000),
    "Merged strings": (merged_strings, 20_000),
    "Rules by section": (partial(_with_rules, "*(.text.f{n})"), 2000),
    "Rules by the end of a section's name": (partial(_with_rules, "*(*.f{n})"), 2000),
    "Rules that name one object": (partial(_with_rules, "a.o(.text.f{n})"), 2000),
    "Rules by file": (rules_by_file, 1000),
    "Output sections": (output_sections, 500),
    "Assignments": (assignments, 2000),
    "Orphans": (orphans, 2000),
    "Groups": (groups, 3000),
    "Groups, with -r": (lambda count: groups(count, "-r"), 1000),
    "Veneers": (veneers, 2000),
    "Veneers, in as many pools": (lambda count: veneers(count, "--stub-group-size=-2"), 2000),
    "Cortex-A8 erratum branches": (erratum_branches, 300),
    "Weak imports, with -pie": (imports, 3000),
    "RISC-V relaxations": (relaxations, 10_000),
}

TABLE = Table(
    "Scaling",
    ("Count", "That many", "Ten times as many", "Time", "Net of start-up", "Memory", "Limit"),
    {name: partial(_row, *case) for name, case in CASES.items()},
)
