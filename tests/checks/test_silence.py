"""Styles of program that look like mistakes and are not. None may draw a word from link, objcopy or check."""

import pytest

from tests.faults.runner import assert_silent, try_twin
from tests.faults.variants import (
    CALL_MAIN,
    CLEAR,
    COPY,
    CPUS,
    LOAD_ADDRESS,
    MAIN,
    STACK,
    TWO_BANKS,
    VECTORS,
    variant,
)
from tests.tools import ARM, RISCV, ldtool, run

_ALL_IN_RAM = {"> FLASH": "> RAM", " AT> RAM": ""}
_IN_RAM_RV = """ENTRY(_start) SECTIONS { . = 0x80000000; .text : { *(.text .text.*) *(.boot) *(.rodata*) }
  . = ALIGN(4096); .data : { _sdata = .; __global_pointer$ = .; *(.data* .sdata*) _edata = .; } _sidata = _sdata;
  .bss : { _sbss = .; *(.sbss* .bss*) _ebss = .; } _estack = 0x80100000; }"""
_SECOND = 'IN(".fast") volatile int gain = 3; IN(".slow") volatile int zero;' + MAIN.replace(
    "baud ==", "gain + zero + baud - 3 =="
)
_FAST = ".fast : ALIGN(4) { _s2 = .; *(.fast) _e2 = .; } > RAM2 AT> FLASH .slow (NOLOAD) : { *(.slow) } > RAM2"
_TABLES = """.tables : ALIGN(4) { _copies = .; LONG(LOADADDR(.data)) LONG(ADDR(.data)) LONG(SIZEOF(.data) / 4)
  LONG(LOADADDR(.fast)) LONG(ADDR(.fast)) LONG(SIZEOF(.fast) / 4) _clears = .;
  LONG(ADDR(.bss)) LONG(SIZEOF(.bss) / 4) } > FLASH"""
_WALK_TABLES = """extern const struct { uint32_t *from, *to, n; } _copies[]; extern const struct { uint32_t *to, n;
  } _clears[];
  for (__auto_type t = _copies; (void *)t < (void *)_clears; t++) for (uint32_t i = 0; i < t->n;
  i++) t->to[i] = t->from[i];
  for (uint32_t i = 0; i < _clears->n; i++) _clears->to[i] = 0;"""
_LIBC = {
    COPY: "__builtin_memcpy(_sdata, _sidata, (char *)_edata - (char *)_sdata);",
    CLEAR: "__builtin_memset(_sbss, 0, (char *)_ebss - (char *)_sbss);",
}
_BYTES = {
    COPY: "for (int i = (char *)_edata - (char *)_sdata; i--;) ((volatile char *)_sdata)[i] = ((char *)_sidata)[i];",
    CLEAR: "for (volatile char *to = (char *)_ebss; to != (char *)_sbss;) *--to = 0;",
}
_HEADER = ".header : { LONG(0x96f3b83d) LONG(_sidata) . = %d; } > FLASH @@"
_WAIT = "while (!(REG(0x40000000) & 1)) {} if (REG(0x40000004)) REG(0x40000008) = 1; @@"
_CONSTRUCTOR = "static volatile int ready; __attribute__((constructor)) void setup(void) { ready = 1; }" + MAIN
_RUN_CONSTRUCTORS = """extern __attribute__((visibility("hidden"))) void (*_first[])(void), (*_last[])(void);
  (*(void (**)(void))0x1FFF0000)(); for (void (**at)(void) = _first; at < _last; at++) (*at)(); @@"""
_PICOLIBC = "/usr/lib/picolibc/riscv64-unknown-elf/lib/rv32imac/ilp32/libc.a"

STYLES = {
    **{f"{cpu}{level}": variant(cpu=cpu, flags=level) for cpu in CPUS for level in ("-O0", "-O3")},
    **{f"memcpy-{cpu}": variant(cpu=cpu, start=_LIBC, libs=["@libc.a"]) for cpu in CPUS[:4]},
    "memcpy-rv32": variant(cpu="rv32", start=_LIBC, libs=[_PICOLIBC]),
    **{
        f"bytes-downwards-{cpu}": variant(cpu=cpu, start=_BYTES, flags="-Os") for cpu in ("cortex-m0", "arm926", "rv64")
    },
    "bytes-from-an-odd-address": variant(
        cpu="cortex-m0", start=_BYTES, script={".data : ALIGN(4)": ".data : AT(0x1001)", "RAM AT> FLASH": "RAM"}
    ),
    "words-from-an-odd-address-on-m3": variant(
        script={".data : ALIGN(4)": ".data : AT(0x1001)", "RAM AT> FLASH": "RAM"}
    ),
    "odd-end-with-less-than": variant(
        main="volatile char unit[3] = {1, 2, 3}; int main(void) { return !unit[2]; }",
        script={"*(.data .data.*) . = ALIGN(4);": "*(.data .data.*)"},
    ),
    "unrolled": variant(flags="-O3 -funroll-loops"),
    "no-literal-pools": variant(flags="-O2 -mpure-code"),
    "waits-for-a-device": variant(start={COPY: _WAIT}),
    "copied-by-a-rom": variant(
        start={COPY: "(*(void (**)(void *, void *, void *))0x1FFF0000)(_sdata, _sidata, _edata);"}
    ),
    "cleared-by-a-rom": variant(start={CLEAR: "(*(void (**)(void *, void *))0x1FFF0000)(_sbss, _ebss);"}),
    "copied-by-dma": variant(
        start={
            COPY: (
                "REG(0x40020000) = (uint32_t)_sidata; REG(0x40020004) = (uint32_t)_sdata; "
                "REG(0x40020008) = _edata - _sdata;"
            )
        }
    ),
    "all-of-ram-cleared-first": variant(
        start={CLEAR: "", COPY: "for (uint32_t at = 0x20000000; at < 0x2000F000; at += 4) REG(at) = 0; @@"}
    ),
    "cleared-before-the-copy": variant(start={CLEAR: "", COPY: CLEAR.replace("_sbss", "_sdata") + "@@"}),
    "only-after-a-cold-start": variant(start={COPY: "if (REG(0x40000000)) { @@", CLEAR: "@@ }"}),
    **{
        f"copy-tables{level}": variant(
            main=_SECOND,
            flags=level,
            start={COPY: _WALK_TABLES, CLEAR: ""},
            script={**TWO_BANKS, LOAD_ADDRESS: "@@" + _FAST, ".ARM.exidx :": _TABLES + " @@"},
        )
        for level in ("-O0", "-O2")
    },
    "second-source-follows-the-first": variant(
        main=_SECOND,
        script={**TWO_BANKS, LOAD_ADDRESS: "@@" + _FAST},
        start={COPY: "@@ extern uint32_t _s2[], _e2[]; for (volatile uint32_t *to = _s2; to < _e2;) *to++ = *from++;"},
    ),
    "second-bank-copied-on-demand": variant(
        main=(
            'IN(".fast") volatile int gain = 3; extern int _s2[], _si2[]; '
            "int main(void) { if (REG(0x40000000)) { _s2[0] = _si2[0]; return gain; } return 0; }"
        ),
        script={**TWO_BANKS, LOAD_ADDRESS: "@@ _si2 = LOADADDR(.fast);" + _FAST},
    ),
    "buffer-in-an-uncopied-bank": variant(
        main='IN(".fast") volatile int ring[9]; int main(void) { ring[1] = 1; return 0; }',
        script={**TWO_BANKS, LOAD_ADDRESS: "@@" + _FAST},
    ),
    "one-loop-for-two-sections": variant(
        main=_SECOND,
        script={
            "_edata = .; } > RAM AT> FLASH": "} > RAM AT> FLASH .fast : { *(.fast .slow) _edata = .; } > RAM AT> FLASH"
        },
    ),
    "loaded-into-ram": variant(script=_ALL_IN_RAM, start={COPY: "", CLEAR: ""}, ldflags=[]),
    "loaded-into-ram-with-loops": variant(script=_ALL_IN_RAM),
    "loaded-into-ram-without-a-table": variant(script={**_ALL_IN_RAM, "KEEP(*(.vectors))": "*(.vectors)"}),
    "loaded-into-ram-entry-not-first": variant(cpu="rv64", script=_IN_RAM_RV, start={COPY: "", CLEAR: ""}),
    "behind-a-bootloader": variant(script={"ORIGIN = 0x00000000": "ORIGIN = 0x08004000"}),
    "header-before-the-table": variant(script={VECTORS: _HEADER % 512}),
    "short-header-behind-a-bootloader": variant(
        script={VECTORS: _HEADER % 32, "ORIGIN = 0x00000000": "ORIGIN = 0x8000"}
    ),
    "header-before-the-entry": variant(cpu="rv32", script={".text : {": _HEADER % 32}),
    "table-copied-to-ram": variant(
        script={VECTORS: _HEADER % 32},
        start={CALL_MAIN: "extern void (*const vector_table[16])(void); REG(0x40000000) = (uint32_t)vector_table; @@"},
    ),
    "flash-seen-at-two-addresses": variant(
        script={
            ".text : { *(.text .text.*) *(.rodata .rodata.*) . = ALIGN(4); } > FLASH": (
                ".text 0x200040 : AT(0x40) { *(.text .text.* .rodata*) . = ALIGN(4); } "
                ".gap (NOLOAD) : { . += SIZEOF(.text); } > FLASH"
            )
        }
    ),
    "no-init-section": variant(
        main='IN(".noinit") volatile int boots; int main(void) { return boots++ & 0; }',
        script={STACK: "@@ .noinit (NOLOAD) : { *(.noinit) } > RAM"},
    ),
    "no-init-inside-bss": variant(
        main='IN(".bss.keep") volatile int boots;' + MAIN.replace("CHECK", "boots++; CHECK"),
        script={"{ _sbss = .;": "{ *(.bss.keep) _sbss = .;"},
    ),
    "stack-array-in-bss": variant(
        main="_Alignas(8) char stack[512];" + MAIN, script={STACK: "_estack = stack + 512;"}, ldflags=[]
    ),
    "stack-in-undeclared-ram": variant(script={STACK: "_estack = 0x10010000;"}),
    "stack-aligned-by-code": variant(
        cpu="arm926", script={STACK: STACK[:-1] + " - 1;"}, start={"ldr sp, =_estack": "@@\n bic sp, sp, #7"}
    ),
    "stack-region-inside-ram": variant(
        main='IN(".stack") __attribute__((used)) char stack[1024];' + MAIN,
        script={
            "LENGTH = 64K": "@@\n STACK (rw) : ORIGIN = 0x2000FC00, LENGTH = 1K",
            STACK: "@@ .stack (NOLOAD) : { KEEP(*(.stack)) } > STACK",
        },
    ),
    "table-in-flash-without-const": variant(
        main='IN(".commands") int codes[2] = {1, 2}; int main(void) { return codes[REG(0x40000000)]; }',
        script={LOAD_ADDRESS: "@@ .commands : { *(.commands) } > FLASH"},
    ),
    "flash-programmed-in-place": variant(
        main='IN(".page") volatile int saved = -1; int main(void) { REG(0x40022010) = 1; saved = 2; return 0; }',
        script={LOAD_ADDRESS: "@@ .page : { *(.page) } > FLASH"},
    ),
    "registers-named-by-the-script": variant(
        main="extern volatile int UART, SETTINGS; int main(void) { return UART + SETTINGS; }",
        script={STACK: "@@ UART = 0x4000C000; SETTINGS = 0x3F000;"},
    ),
    "rom-named-by-noload": variant(
        main='IN(".rom") const volatile int serial = 7; int main(void) { return serial; }',
        script={STACK: "@@ .rom 0x1FFF0000 (NOLOAD) : { *(.rom) }"},
    ),
    "unused-handlers": variant(
        main="void TIM2_Handler(void) {} void SysTick2_Handler(void) {} void PendSV_Handler(void) {}" + MAIN
    ),
    "helper-named-like-a-handler": variant(
        main="NOINLINE void systick_handler(void) {} int main(void) { systick_handler(); return 0; }", ldflags=[]
    ),
    "driver-with-its-handler-unused": variant(
        files={"tick.c": "void tick_start(void) {} void SysTick_Handler(void) {}"},
        archives={"libtick.a": ["tick.c"]},
        libs=["libtick.a"],
    ),
    "library-for-a-lesser-core": variant(
        files={"old.c": "void old(void) {}"}, file_cflags={"old.c": ["-mcpu=cortex-m0"]}, ldflags=[]
    ),
    "start-up-for-a-lesser-core": variant(
        files={"more.c": "void more(void) {}"}, file_cflags={"common/cm_start.c": ["-mcpu=cortex-m0"]}, ldflags=[]
    ),
    "assembly-for-no-core-in-particular": variant(
        cpu="arm926",
        files={"a.S": "a: nop", "b.S": "b: nop"},
        ldflags=[],
        file_cflags={name: ["-mcpu=arm7tdmi"] for name in ("a.S", "b.S", "common/arm_start.S")},
    ),
    "constructors": variant(main=_CONSTRUCTOR, flags="-O2"),
    "constructors-discarded": variant(main=_CONSTRUCTOR, script={VECTORS: "/DISCARD/ : { *(.init_array*) } @@"}),
    "overlays-loaded-from-elsewhere": variant(
        main=(
            'IN(".a") NOINLINE int a(void) { return 1; } IN(".b") NOINLINE int b(void) { return 2; } '
            "int main(void) { return REG(0x40000000) ? a() : b(); }"
        ),
        script={**TWO_BANKS, STACK: "@@ OVERLAY 0x2000F000 : AT(0x8000) { .a { *(.a) } .b { *(.b) } } > RAM2"},
    ),
    "fpu-left-on-by-a-bootloader": variant(
        cpu="cortex-m4f",
        main="volatile float x = 2; int main(void) { return x * x < 1; }",
        script={"ORIGIN = 0x00000000": "ORIGIN = 0x8000"},
    ),
    "vectored-traps": variant(cpu="rv32", start={"csrw mtvec, t0": "ori t0, t0, 3\n @@"}),
    "no-relaxation-and-no-gp": variant(cpu="rv32", start={"la gp, __global_pointer$": ""}, ldflags=["--no-relax"]),
    "gp-by-another-name": variant(
        cpu="rv32", start={"la gp, __global_pointer$": "la gp, _gp"}, script={STACK: "@@ _gp = __global_pointer$;"}
    ),
    "loaded-by-remoteproc": variant(
        main='IN(".resource_table") int resources[4] = {1};' + MAIN,
        script={STACK: "@@ .resource_table : { KEEP(*(.resource_table)) } > RAM AT> RAM"},
    ),
    "careless-attributes": variant(script={"RAM (rwx)": "RAM (rx)"}),
    "handler-of-another-device": variant(main="void QSysTick_Handler(void) {}" + MAIN),
    "module-with-its-own-entry": variant(
        script={
            "KEEP(*(.vectors))": "",
            "ENTRY(Reset_Handler)": "ENTRY(main)",
            "ORIGIN = 0x00000000": "ORIGIN = 0x8000",
        }
    ),
    "pc-relative-constructors": variant(
        cpu="arm926",
        main=_CONSTRUCTOR,
        flags="-O1 -fPIE",
        start={CALL_MAIN: _RUN_CONSTRUCTORS},
        script={".data :": ".init_array : { _first = .; KEEP(*(.init_array)) _last = .; } > FLASH @@"},
    ),
    "stripped": variant(ldflags=["-s", "--gc-sections"]),
    **{
        f"default-script-{cpu}": variant(
            cpu=cpu, main=_CONSTRUCTOR, sources=["main.c"], script="", ldflags=["-e", "main", "--no-warn-rwx-segments"]
        )
        for cpu in ("cortex-m3", "arm926", "rv64")
    },
    "pie": variant(cpu="arm926", flags="-fPIE", sources=["main.c"], script="", ldflags=["-e", "main", "-pie"]),
}


@pytest.mark.parametrize("name", STYLES)
def test_a_legitimate_style_draws_nothing(name, tmp_path):
    assert_silent(try_twin(STYLES[name], "good", tmp_path, ("link", "check")))


@pytest.mark.parametrize(
    ("prefix", "flags"),
    [
        (ARM, "-mcpu=cortex-m3 --specs=rdimon.specs"),
        (ARM, "-mcpu=arm926ej-s --specs=nano.specs --specs=nosys.specs"),
        (ARM, "-mcpu=cortex-m0 --specs=picolibc.specs --oslib=semihost"),
        (ARM, "-mcpu=cortex-m4 -mfloat-abi=hard --specs=picolibc.specs --oslib=semihost"),
        (RISCV, "-march=rv32imac -mabi=ilp32 --specs=picolibc.specs --oslib=semihost"),
    ],
)
def test_start_up_in_the_c_library(prefix, flags, tmp_path):
    source = "#include <stdio.h>\n__thread int t = 1, z; int n; __attribute__((constructor)) void c(void) { n = 1; }\n"
    source = source.replace("__thread", "__thread" if "picolibc" in flags else "")
    (tmp_path / "main.c").write_text(source + 'int main(void) { return puts("hi") + n + t + z; }')
    linker = "-B" + ldtool("ld-dir").stdout.strip()
    run(prefix + "gcc", linker, *flags.split(), "-Wl,--strict", "main.c", cwd=tmp_path)
    assert ldtool("check", "a.out", cwd=tmp_path).stderr == ""


def test_a_partial_link_is_not_checked(tmp_path):
    assert_silent(try_twin(variant(start={COPY: ""}, ldflags=["-r"]), "good", tmp_path, ("link",)))
