"""Mistakes that only a run shows, and styles that look like them. The first name is the check's."""

from tests.faults.variants import CALL_MAIN, CLEAR, COPY, LOAD_ADDRESS, STACK, TWO_BANKS, variant

FAMILIES = ("cortex-m0", "cortex-m3", "arm926", "rv32", "rv64")
_DESCEND = """NOINLINE int descend(int n)
{ volatile char frame[%s]; for (int i = 0; i < 90; i++) frame[i] = 7; return n ? descend(n - 1) + frame[0] : 0; }
"""
DESCEND = _DESCEND % 96
_ROOM = "extern char _ebss[], _estack[];\n#define ROOM (_estack - _ebss)\n"
_SMALL_RAM = {STACK: "_estack = ORIGIN(RAM) + 8K;"}
_SAMPLES = "volatile uint32_t samples[1024];\n"
_INTACT = "for (int i = 0; i < 1024; i++) CHECK(!samples[i]);"
_SPIN = "for (volatile int i = 0; i < 70000; i++) {}"
_FILL = "NOINLINE void fill(volatile char *block, int n) { while (n--) *block++ = 0x55; }\n"
_SWITCH = {
    "cortex-m3": "push {r4, lr}; mov r4, sp; mov sp, r1; blx r0; mov sp, r4; pop {r4, pc}",
    "arm926": "push {r4, lr}; mov r4, sp; mov sp, r1; blx r0; mov sp, r4; pop {r4, pc}",
    "rv32": "addi sp, sp, -16; sw ra, 12(sp); sw s0, 8(sp); mv s0, sp; mv sp, a1; jalr a0;"
    "mv sp, s0; lw ra, 12(sp); lw s0, 8(sp); addi sp, sp, 16; ret",
}
_OVERLAYS = {
    **TWO_BANKS,
    STACK: "@@ run = ORIGIN(RAM2); OVERLAY run : AT(ORIGIN(FLASH) + 0x8000) { .one { *(.one*) } .two { *(.two*) } }",
}
_LOADER = """extern char run[], __load_start_one[], __load_stop_one[], __load_start_two[], __load_stop_two[];
NOINLINE void bring(const volatile char *from, const char *end) { for (char *to = run; from < end;) *to++ = *from++; }
#define LOAD(name) bring(__load_start_##name, __load_stop_##name)
"""
_CODEC = (
    'IN(".one") NOINLINE int pack(int x) { return x + 1; }\nIN(".two") NOINLINE int unpack(int x) { return x - 1; }\n'
)
_FAST = {**TWO_BANKS, LOAD_ADDRESS: "@@ .fast : { s2 = .; *(.fast) e2 = .; } > RAM2 AT> FLASH si2 = LOADADDR(.fast);"}
_BRING_FAST = """IN(".fast") volatile int gain = 3; extern char s2[], e2[], si2[];
%s void bring(void) { volatile char *to = s2; for (const char *from = si2; to < e2;) *to++ = *from++; }
"""


def _on_stack(cpu):
    return (
        f'__attribute__((naked, noipa)) void on_stack(void (*task)(void), void *top) {{ __asm__("{_SWITCH[cpu]}"); }}\n'
    )


def _overlays(cpu):
    origin = "0x2000F000" if cpu.startswith("cortex") else "ORIGIN(RAM) + 60K"
    return _OVERLAYS | {"LENGTH = 64K": f"LENGTH = 60K\n RAM2 : ORIGIN = {origin}, LENGTH = 4K"}


def _overlay_case(names, cpu, main, flags="-O1"):
    return variant(names, cpu, _LOADER + main, _overlays(cpu), flags=flags)


MISTAKES = {
    **{
        f"overflow-{cpu}{level}": variant(
            "stack-overflow samples descend main.c:",
            cpu,
            _SAMPLES + DESCEND + f"int main(void) {{ descend(<<4|50>>); {_INTACT} return 0; }}",
            _SMALL_RAM,
            flags=level,
        )
        for cpu in FAMILIES
        for level in ("-O0", "-Os")
    },
    **{
        f"overflow-in-one-frame-{cpu}": variant(
            "stack-overflow samples descend",
            cpu,
            _SAMPLES + _DESCEND % "<<96|5000>>" + f"int main(void) {{ descend(0); {_INTACT} return 0; }}",
            _SMALL_RAM,
        )
        for cpu in FAMILIES
    },
    "overflow-by-a-variable-array": variant(
        "stack-overflow samples descend",
        main=_SAMPLES + _DESCEND % "n + 96" + f"int main(void) {{ descend(<<4|50>>); {_INTACT} return 0; }}",
        script=_SMALL_RAM,
    ),
    "overflow-in-a-run-that-passes": variant(
        "stack-overflow samples descend",
        main=_SAMPLES + DESCEND + "int main(void) { samples[0] = 1; descend(<<4|50>>); return 0; }",
        script=_SMALL_RAM,
    ),
    "overflow-in-the-middle-of-a-long-run": variant(
        "stack-overflow samples descend",
        main=_SAMPLES + DESCEND + f"int main(void) {{ {_SPIN} descend(<<4|50>>); {_SPIN} {_INTACT} return 0; }}",
        script=_SMALL_RAM,
    ),
    **{
        f"overflow-off-the-end-{cpu}": variant(
            "stack-overflow RAM descend deep", cpu, DESCEND + "int main(void) { descend(<<4|5000>>); return 0; }"
        )
        for cpu in ("cortex-m3", "arm926", "rv32")
    },
    **{
        f"task-overflows-its-array-{cpu}": variant(
            "stack-overflow task_stack samples descend",
            cpu,
            _on_stack(cpu)
            + DESCEND
            + 'IN(".bss.a") volatile uint32_t samples[1024];'
            + 'IN(".bss.b") __attribute__((aligned(16))) char task_stack[1024];'
            + "void task(void) { descend(<<4|20>>); }"
            + f"int main(void) {{ on_stack(task, task_stack + 1024); {_INTACT} return 0; }}",
            {"*(.bss .bss.*)": "*(SORT(.bss*))"},
        )
        for cpu in _SWITCH
    },
    **{
        f"heap-into-stack-{cpu}": variant(
            "stack-meets-heap fill main",
            cpu,
            _ROOM
            + _FILL
            + "int main(void) { volatile int guard = 1; fill(_ebss, ROOM <<- 999|>>); return guard - 1; }",
            _SMALL_RAM,
        )
        for cpu in FAMILIES
    },
    **{
        f"stack-into-heap-{cpu}": variant(
            "stack-meets-heap fill descend",
            cpu,
            _ROOM + _FILL + DESCEND + "int main(void) { fill(_ebss, 6000); descend(<<4|30>>);"
            "for (int i = 0; i < 6000; i++) CHECK(((volatile char *)_ebss)[i] == 0x55); return 0; }",
            _SMALL_RAM,
        )
        for cpu in ("cortex-m3", "arm926", "rv64")
    },
    **{
        f"heap-into-stack-{name}": variant(
            "stack-meets-heap main",
            "arm926",
            _ROOM + f"NOINLINE void fill(char *block, int n) {{ {body}; }}"
            "int main(void) { volatile int guard[4] = {5, 5, 5, 5}; fill(_ebss, ROOM <<- 999|>>);"
            "return guard[0] != 5 || guard[1] != 5; }",
            _SMALL_RAM,
            libs=["@libc.a"],
        )
        for name, body in {
            "downwards": "while (n--) ((volatile char *)block)[n] = 1",
            "in-strides": "for (int i = 0; i < n; i += 8) REG(block + i) = 1",
            "by-memcpy": "__builtin_memcpy(block, (void *)0x100, n)",
        }.items()
    },
    "stack-never-set-rv32": variant("stack-not-set sp c_start", "rv32", start={"la sp, _estack": "<<@@|>>"}),
    "stack-never-set-arm9": variant("stack-not-set Supervisor", "arm926", start={"ldr sp, =_estack": "<<@@|>>"}),
    "stack-past-the-end": variant(
        "stack-outside-ram _estack RAM", script={STACK: "_estack = ORIGIN(RAM) + <<64|96>>K;"}
    ),
    "stack-past-the-end-rv32": variant(
        "stack-outside-ram _estack", "rv32", script={STACK: "_estack = ORIGIN(RAM) + <<64|96>>K;"}
    ),
    **{
        f"uncleared-in-a-run-that-passes-{cpu}": variant(
            "bss-not-zeroed events main.c:2",
            cpu,
            "volatile int events; int main(void) { events++; return 0; }",
            start={CLEAR: "<<@@|>>"},
        )
        for cpu in FAMILIES
    },
    "uncleared-and-read-late": variant(
        "bss-not-zeroed events",
        main=f"volatile int events; int main(void) {{ {_SPIN} events++; return 0; }}",
        start={CLEAR: "<<@@|>>"},
    ),
    "half-cleared-in-a-run-that-passes": variant(
        "bss-not-zeroed part counts",
        main="volatile int counts[40]; int main(void) { counts[39]++; return 0; }",
        start={"to < _ebss": "to < _sbss + (_ebss - _sbss) <<|/ 4>>"},
    ),
    "uncopied-in-a-run-that-passes": variant(
        "data-not-copied .data baud",
        "rv32",
        "volatile int baud = 9600; int main(void) { baud++; return 0; }",
        start={COPY: "<<@@|>>"},
    ),
    "wrong-source-in-a-run-that-passes": variant(
        "data-wrong-source .data baud",
        main="volatile int baud[4] = {9600, 1, 2, 3}; int main(void) { baud[0]++; return 0; }",
        script={LOAD_ADDRESS: "_sidata = LOADADDR(.data) <<|- 8>>;"},
    ),
    "read-before-the-copy": variant(
        "data-not-copied before clock early",
        main="volatile int clock = 8; NOINLINE int early(void) { return clock; } int main(void) { return 0; }",
        start={COPY: "int early(void); <<@@|>> int seen = early(); <<|@@>>", CALL_MAIN: "finish(main() || seen != 8);"},
    ),
    "pointer-in-noload": variant(
        "uninitialised-read where .kept",
        main='int cell; IN(".kept") int *volatile where; int main(void) { <<where = &cell;|>> return *where; }',
        script={STACK: "@@ .kept (NOLOAD) : { *(.kept) } > RAM"},
    ),
    "unaligned-ldrd": variant(
        "unaligned-access packet wide",
        main="__attribute__((aligned(8))) char packet[16] = {1}; NOINLINE uint64_t wide(uint64_t *p) { return *p; }"
        "int main(void) { return !wide((void *)(packet <<|+ 2>>)); }",
    ),
    "unaligned-word-arm9": variant(
        "unaligned-access rotates packet",
        "arm926",
        "__attribute__((aligned(8))) char packet[16] = {1}; NOINLINE int word(int *p) { return *p; }"
        "int main(void) { return !word((void *)(packet <<|+ 1>>)); }",
    ),
    "vtor-unaligned": variant(
        "vector-base-misaligned table VTOR",
        main="volatile int ticks; void tick(void) { ticks++; } __attribute__((aligned(128))) void (*table[48])(void);"
        "int main(void) { void (**base)(void) = table <<|+ 4>>; base[15] = tick; REG(0xE000ED08) = (uint32_t)base;"
        "PEND_SYSTICK(); return !ticks; }",
    ),
    **{
        f"wrong-base-{cpu}": variant(
            "wrong-load-address 8000",
            cpu,
            script={f"{origin}, LENGTH = 256K": f"{origin} <<|+ 0x8000>>, LENGTH = 128K"},
        )
        for cpu, origin in [("arm926", "0x00000000"), ("rv32", "0x80000000")]
    },
    **{
        f"overlay-call-{cpu}": _overlay_case(
            "overlay-not-resident unpack .two .one",
            cpu,
            _CODEC + "int main(void) { LOAD(one); int x = pack(9); <<LOAD(two);|>> return unpack(x) != 9; }",
        )
        for cpu in ("arm926", "rv32")
    },
    "overlay-call-with-no-debug-information": _overlay_case(
        "overlay-not-resident later .two",
        "cortex-m3",
        'IN(".one") NOINLINE int pack(int x) { return x * x * x + x / 7 + 1000; }'
        'IN(".two") NOINLINE int first(int x) { return x; } IN(".two") NOINLINE int later(int x) { return x - 1; }'
        "int main(void) { LOAD(two); first(0); LOAD(one); pack(1); <<LOAD(two);|>> return later(1); }",
        "-O0 -g0",
    ),
    "overlay-never-loaded": _overlay_case(
        "overlay-not-resident pack .one",
        "cortex-m3",
        _CODEC + "int main(void) { <<LOAD(one);|>> int x = pack(0); LOAD(two); return unpack(x); }",
    ),
    **{
        f"overlay-return-{cpu}": _overlay_case(
            "overlay-not-resident returned outer .one",
            cpu,
            'IN(".two") NOINLINE int inner(int x) { volatile int a[3] = {x, x, x}; return a[0] + a[1] * a[2]; }'
            "NOINLINE int bridge(int x) { LOAD(two); x = inner(x); <<LOAD(one);|>> return x; }"
            'IN(".one") NOINLINE int outer(int x) { return bridge(x) - 6; }'
            "int main(void) { LOAD(one); return outer(2); }",
        )
        for cpu in ("cortex-m3", "rv32")
    },
}

_NO_INIT = (
    'IN(".kept") volatile uint32_t magic, boots; int main(void) { if (magic != 7) boots = 0; boots++; return 0; }'
)
_PAINT = (
    "for (volatile uint32_t *at = (void *)_ebss; (char *)at < (char *)__builtin_frame_address(0) - 64;) *at++ = 0xA5;"
)
_MEASURE = "volatile uint32_t *at = (void *)_ebss; while (*at == 0xA5) at++;"
STYLES = {
    "no-init": variant(main=_NO_INIT, script={STACK: "@@ .kept (NOLOAD) : { *(.kept) } > RAM"}),
    "no-init-with-no-noload": variant(main=_NO_INIT, script={STACK: "@@ .kept : { *(.kept) } > RAM AT> FLASH"}),
    "cleared-by-main": variant(
        main="volatile int counts[40];int main(void) { for (int i = 0; i < 40; i++) counts[i] = 0; return counts[9]; }",
        start={CLEAR: ""},
    ),
    "buffer-left-uncleared": variant(
        main='IN(".dma") volatile char ring[512]; int main(void) { ring[3] = 0; return ring[3]; }',
        script={"_ebss = .;": "@@ *(.dma)"},
    ),
    "junk-kept-on-purpose": variant(
        main="volatile uint32_t seed; int main(void) { return seed == 1; }",
        start={CALL_MAIN: "extern volatile uint32_t seed; seed = REG(0x20008000); @@"},
    ),
    "copied-by-main": variant(main=_BRING_FAST % "" + "int main(void) { bring(); return gain - 3; }", script=_FAST),
    "copied-by-a-constructor": variant(
        main=_BRING_FAST % "__attribute__((constructor))" + "int main(void) { return gain - 3; }", script=_FAST
    ),
    "rewritten-by-a-constructor": variant(
        main="volatile int table[8] = {1}; int main(void) { return table[0]; }"
        "__attribute__((constructor)) void wipe(void) { for (int i = 0; i < 8; i++) table[i] = 0; }"
    ),
    "all-ram-cleared-first": variant(start={COPY: "for (int i = 0; i < 4096; i++) REG(_sdata + i) = 0; @@", CLEAR: ""}),
    "memory-test-first": variant(
        start={
            COPY: "for (volatile uint32_t *at = _sdata; at < _ebss + 64; at++)"
            "{ uint32_t was = *at; *at = 0x55; if (*at != 0x55) finish(9); *at = was; } @@"
        }
    ),
    "stack-in-an-array": variant(
        main=_SAMPLES + DESCEND + "int main(void) { descend(9); return samples[0]; }",
        start={
            "(void (*)(void))_estack": "(void (*)(void))(room + 512)",
            "int main(void);": 'IN(".room") uint64_t room[512]; @@',
        },
        script={STACK: ".room (NOLOAD) : { *(.room) } > RAM"},
    ),
    **{
        f"stacks-in-bss-{cpu}": variant(
            cpu=cpu,
            main=_on_stack(cpu)
            + _DESCEND % "96 + n"
            + "__attribute__((aligned(16))) char low[1024], middle[1024], high[1024];"
            "void last(void) { descend(3); } void next(void) { descend(3); on_stack(last, low + 1024); }"
            "void first(void) { descend(3); on_stack(next, middle + 1024); }"
            "int main(void) { on_stack(first, high + 1024); on_stack(last, middle + 1024); return 0; }",
            script={STACK: "_estack = ALIGN(_ebss, 16) + 512;"},
        )
        for cpu in _SWITCH
    },
    "stack-in-the-heap": variant(
        main=_ROOM + _FILL + DESCEND + _on_stack("cortex-m3") + "void task(void) { descend(3); }"
        "int main(void) { fill(_ebss, 2048); on_stack(task, _ebss + 2048); return !REG(_ebss + 2040); }"
    ),
    "heap-growth": variant(
        main=_ROOM + _FILL + DESCEND + "int main(void) { for (int i = 0; i < 6; i++) { fill(_ebss + 1000 * i, 1000);"
        "descend(6 - i); CHECK(((volatile char *)_ebss)[1000 * i + 999]); } return 0; }",
        script=_SMALL_RAM,
    ),
    "painted-stack": variant(
        main=_ROOM + DESCEND + f"int main(void) {{ {_PAINT} descend(20); {_MEASURE} return 0; }}", script=_SMALL_RAM
    ),
    "overlay-tail-call": _overlay_case(
        "",
        "cortex-m3",
        'IN(".two") NOINLINE int inner(int x) { return x - 3; }'
        "NOINLINE int bridge(int x) { LOAD(two); return inner(x); }"
        'IN(".one") NOINLINE int outer(int x) { return bridge(x + 1); }'
        "int main(void) { int sum = 0;"
        "for (volatile int i = 0; i < 3; i++) { LOAD(one); sum += outer(2); } return sum; }",
        "-O2",
    ),
    "overlay-left-by-longjmp": _overlay_case(
        "",
        "cortex-m3",
        "void *escape[5]; NOINLINE void leave(int x) { if (x) __builtin_longjmp(escape, 1); }"
        'IN(".one") NOINLINE int first(void) { leave(1); return 1; } IN(".two") NOINLINE int second(void)'
        '{ __asm__ volatile("nop; nop; nop; nop; nop" ::: "lr", "r4"); return 0; }'
        "int main(void) { if (!__builtin_setjmp(escape)) { LOAD(one); first(); } LOAD(two); return second(); }",
    ),
    "unaligned-word-on-m3": variant(
        main="volatile char packet[16]; NOINLINE int word(volatile int *p) { return *p; }"
        "int main(void) { return word((void *)(packet + 1)); }"
    ),
}
