"""Further instances of each kind of mistake. The first name is the check's; <<good|bad>> marks where twins differ."""

from tests.faults.variants import CALL_MAIN, CLEAR, COPY, LOAD_ADDRESS, MAIN, STACK, TWO_BANKS, VECTORS, variant

_GAIN = 'IN(".fast") volatile uint32_t gain = 3; int main(void) { CHECK(gain == 3); return 0; }'
_FAST = ".fast : ALIGN(4) { _s2 = .; *(.fast) . = ALIGN(4); _e2 = .; } > RAM2 AT> FLASH _si2 = LOADADDR(.fast);"
_COPY_FAST = (
    "extern uint32_t _si2[], _s2[], _e2[]; from = _si2; for (volatile uint32_t *to = _s2; to < _e2;) *to++ = *from++;"
)
_CONSTRUCTOR = "static volatile int ready; __attribute__((constructor%s)) void setup(void) { ready = 1; }\n"
_READY = "int main(void) { CHECK(ready); return 0; }"
_TICKS = "volatile int ticks; int main(void) { PEND_SYSTICK(); CHECK(ticks == 1); return 0; }\n"
_TABLE = """
    .syntax unified
    .thumb
    .section .vectors%s
    .word _estack, Reset_Handler, Default_Handler, fault
    .text
    %s
fault: b fault
"""
_NO_TABLE = {'IN(".vectors") __attribute__((used)) void': "__attribute__((unused)) static void"}
_RATIO = "unsigned ratio(unsigned, unsigned); int main(void) { CHECK(ratio(91, 7) == 13); return 0; }"
_DIVIDE = {"ratio.c": "unsigned ratio(unsigned a, unsigned b) { return a / b; }"}
_FLOATS = "volatile float x = 1.5f; int main(void) { CHECK(x * x == 2.25f); return 0; }"

FURTHER = {
    "data-never-copied": variant("data-not-copied .data baud", start={COPY: "<<@@|>>"}),
    "data-never-copied-rv64": variant("data-not-copied .data", "rv64", start={COPY: "<<@@|>>"}),
    "data-second-bank": variant(
        "data-not-copied .fast gain RAM2",
        main=_GAIN,
        script={**TWO_BANKS, LOAD_ADDRESS: "@@" + _FAST},
        start={COPY: f"@@ <<{_COPY_FAST}|>>"},
    ),
    "data-orphan": variant(
        "data-not-copied .fast gain",
        main=(
            'IN(".fast") volatile int gain = 3; volatile int b = 1; int main(void) { CHECK(gain == 3 * b); return 0; }'
        ),
        script={"*(.data .data.*)": "@@ <<*(.fast)|>>"},
    ),
    "data-small-left-out-rv32": variant(
        "data-not-copied baud", "rv32", script={"*(.sdata .sdata.*)": "<<@@|>>", "_edata = .;": "@@ <<|*(.sdata.*)>>"}
    ),
    "data-length-in-words": variant(
        "data-not-copied .data",
        start={COPY: "__builtin_memcpy(_sdata, _sidata, (_edata - _sdata) <<* 4|>>);"},
        libs=["@libc.a"],
    ),
    "data-two-sections-one-loop": variant(
        "data-wrong-source .fast",
        main=(
            'IN(".fast") volatile uint64_t gain = 3; volatile int b = 1; int main(void) { CHECK(gain == 3 * b); '
            "return 0; }"
        ),
        script={
            "_edata = .; } > RAM AT> FLASH": (
                "<<|} > RAM AT> FLASH .fast : AT(LOADADDR(.data) + SIZEOF(.data)) {>> *(.fast) _edata = .; } "
                "> RAM <<AT> FLASH|>>"
            )
        },
    ),
    "data-no-load-address": variant(
        "data-wrong-source .data AT>",
        script={"RAM AT> FLASH": "RAM <<AT> FLASH|>>", LOAD_ADDRESS: "_sidata = <<LOADADDR(.data)|__init_array_end>>;"},
    ),
    "data-copied-onto-itself": variant("stored-in-ram .data", script={"RAM AT> FLASH": "RAM <<AT> FLASH|>>"}),
    "data-source-is-run-address": variant(
        "data-not-copied .data", script={LOAD_ADDRESS: "_sidata = <<LOADADDR|ADDR>>(.data);"}
    ),
    "data-source-off-rv32": variant(
        "data-wrong-source _sidata", "rv32", script={LOAD_ADDRESS: "_sidata = LOADADDR(.data) <<|- 4>>;"}
    ),
    "data-lma-unaligned-m0": variant(
        "range-misaligned .data",
        "cortex-m0",
        script={".data : ALIGN(4)": ".data : AT(0x1000 <<|+ 2>>) ALIGN(4)", "RAM AT> FLASH": "RAM"},
    ),
    "data-cleared": variant(
        "data-overwritten .data", script={"{ _sbss = .;": "{ _sbss = <<.|ABSOLUTE(ADDR(.data))>>;"}
    ),
    "data-pointer-in-noload": variant(
        "initialiser-discarded hook",
        main=(
            'int main(void); IN(".kept") int (*volatile hook)(void) <<|= main>>; int main(void) { hook = 0; return 0; }'
        ),
        script={STACK: "@@ .kept (NOLOAD) : { *(.kept) } > RAM"},
    ),
    "data-all-in-flash": variant(
        "writable-in-rom level",
        "rv32",
        main=(
            'IN("<<.data|.tuning>>") volatile int level = 1; int main(void) { level = 2; CHECK(level == 2); return 0; }'
        ),
        script={LOAD_ADDRESS: "@@ .tuning : { *(.tuning) } > FLASH"},
    ),
    "code-run-before-copy": variant(
        "run-before-copy set_clock",
        main='IN(".data.code") NOINLINE void set_clock(void) {}' + MAIN,
        flags="-O1 -Wa,-W",
        start={COPY: "void set_clock(void); <<|set_clock();>> @@ <<set_clock();|>>"},
    ),
    "bss-children-outside": variant("bss-not-zeroed counts", script={"*(.bss .bss.*)": "*(.bss <<.bss.*|>>)"}),
    "bss-small-outside-rv32": variant(
        "bss-not-zeroed flag",
        "rv32",
        main="volatile int flag, big[9]; int main(void) { CHECK(!flag && !big[8]); return 0; }",
        script={"*(.sbss .sbss.*)": "<<@@|>>"},
    ),
    "bss-all-orphans": variant(
        "bss-not-zeroed idle|busy",
        main="volatile int idle[9], busy[9], on = 1; int main(void) { return REG(1024) & on ? *idle : *busy; }",
        script={"*(.bss .bss.*)": "*(.bss <<.bss.*|>>)"},
    ),
    "bss-never-zeroed-arm9": variant("bss-not-zeroed .bss", "arm926", start={CLEAR: "<<@@|>>"}),
    "bss-end-unaligned": variant(
        "range-misaligned _ebss",
        "rv32",
        main="volatile char name[21]; int main(void) { CHECK(!name[0]); return 0; }",
        script={"*(COMMON) . = ALIGN(4);": "*(COMMON) <<. = ALIGN(4);|>>"},
        start={"to < _ebss": "to != _ebss"},
    ),
    "ctor-priority-outside": variant(
        "constructors-not-run setup",
        main=_CONSTRUCTOR % "(200)" + _READY,
        script={"KEEP(*(SORT(.init_array.*)))": "<<@@|>>", "__init_array_end = .;": "@@ KEEP(*(.init_array.*))"},
    ),
    "ctor-collected": variant(
        "constructors-not-run KEEP",
        main=_CONSTRUCTOR % "" + _READY,
        script={"KEEP(*(.init_array))": "<<@@|*(.init_array)>>"},
    ),
    "vector-not-allocated": variant(
        "vector-table-missing .vectors allocated",
        start=_NO_TABLE,
        files={"table.S": _TABLE % ('<<, "a"|>>', ".thumb_func")},
        script={VECTORS: ".vectors : { KEEP(*(.vectors)) } <<> FLASH|>>"},
    ),
    "vector-handler-not-thumb": variant(
        "vector-not-thumb fault", start=_NO_TABLE, files={"table.S": _TABLE % (', "a"', "<<.thumb_func|>>")}
    ),
    "vector-after-note": variant(
        "vector-table-misplaced .note.gnu.build-id",
        ldflags=["--gc-sections", "--build-id"],
        script={VECTORS: "<<@@|>> .note.gnu.build-id : { *(.note.gnu.build-id) } > FLASH <<|@@>>"},
    ),
    "vector-section-misnamed": variant(
        "vector-table-missing .isr", start={'IN(".vectors")': 'IN("<<.vectors|.isr>>")'}
    ),
    "vector-vtor-unaligned": variant(
        "vector-base-misaligned VTOR moved",
        main='IN(".moved") void *moved[16]; int main(void) { REG(0xE000ED08) = (uint32_t)moved; return 0; }',
        script={STACK: "@@ .moved 0x20001000 <<|+ 16>> (NOLOAD) : { *(.moved) } > RAM"},
    ),
    "handler-mangled": variant(
        "handler-not-installed extern SysTick_Handler",
        main=_TICKS,
        files={"tick.cpp": 'extern volatile int ticks; <<extern "C"|>> void SysTick_Handler() { ticks = 1; }'},
        file_cflags={"tick.cpp": ["-fno-exceptions"]},
    ),
    "handler-letter-lost": variant(
        "handler-not-installed SysTick_Hander", main=_TICKS + "void SysTick_Hand<<l|>>er(void) { ticks++; }", ldflags=[]
    ),
    "entry-not-first-arm9": variant(
        "entry-not-first _start",
        "arm926",
        script={"KEEP(*(.boot)) *(.text .text.*)": "<<@@|*(.text .text.*) KEEP(*(.boot))>>"},
    ),
    "stack-misaligned-rv32": variant("stack-misaligned _estack", "rv32", script={STACK: STACK[:-1] + "<<|- 4>>;"}),
    "stack-misaligned-arm9": variant("stack-misaligned _estack", "arm926", script={STACK: STACK[:-1] + "<<|- 1>>;"}),
    "stack-in-flash": variant(
        "stack-outside-ram FLASH", script={STACK: "_estack = <<ORIGIN(RAM) + LENGTH(RAM)|LENGTH(RAM)>>;"}
    ),
    "stack-at-start-of-ram": variant(
        "stack-outside-ram _estack", script={STACK: "_estack = ORIGIN(RAM) <<+ LENGTH(RAM)|>>;"}
    ),
    "stack-inside-data": variant(
        "stack-overlaps-data samples",
        main="volatile int samples[<<99|999>>]; int main(void) { return samples[0]; }",
        script={STACK: "_estack = ORIGIN(RAM) + 2K;"},
    ),
    "stack-cleared": variant(
        "stack-cleared",
        flags="-O0",
        start={
            CLEAR: "wipe();",
            "void Reset_Handler(void)": (
                "void wipe(void) { __builtin_memset(_sbss, 0, (char *)_ebss - (char *)_sbss); } @@"
            ),
        },
        script={"_ebss = .;": "<<@@|>> . = ALIGN(8) + 1K; _estack = .; <<|@@>>", STACK: ""},
        libs=["@libc.a"],
    ),
    "core-libgcc-for-arm-state": variant(
        "wrong-core libgcc.a",
        "cortex-m0",
        main=_RATIO,
        files=_DIVIDE,
        good={"libs": ["@libgcc"]},
        bad={"libs": ["@libgcc-default"]},
    ),
    "core-extension-rv32": variant(
        "wrong-core ratio.o extension",
        "rv32",
        main=_RATIO,
        files={"ratio.c": "unsigned ratio(unsigned a, unsigned b) { return a - 78; }"},
        flags="-O1 -march=rv32i_zicsr",
        bad={"file_cflags": {"ratio.c": ["-march=rv32im"]}},
    ),
    "fpu-on-too-late": variant(
        "fpu-off CPACR",
        "cortex-m4f",
        main=_FLOATS,
        start={
            CALL_MAIN: (
                "<<REG(0xE000ED88) = 15 * 0x100000; BARRIER();|>> int failed = main(); "
                "REG(0xE000ED88) = 15 * 0x100000; finish(failed);"
            )
        },
    ),
    "gp-load-relaxed": variant("gp-not-set norelax", "rv32", start={".option norelax": "<<@@|>>"}),
    "size-read-as-value": variant(
        "symbol-read-as-value _data_size",
        "arm926",
        script={STACK: "@@ _data_size = SIZEOF(.data);"},
        main=(
            "extern uint32_t _data_size; volatile int v = 1; "
            "int main(void) { CHECK(<<(uint32_t)&|>>_data_size == 4 * v); return 0; }"
        ),
    ),
    "bound-read-as-value": variant(
        "symbol-read-as-value _sbss", start={CLEAR: CLEAR.replace("= _sbss", "= <<_sbss|*(uint32_t **)_sbss>>")}
    ),
    "undefined-near-miss": variant(
        "uart_init uart_inti",
        main="void uart_in<<it|ti>>(void); int main(void) { uart_in<<it|ti>>(); return 0; }",
        files={"uart.c": "void uart_init(void) {}"},
    ),
    "undefined-mangled": variant(
        "uart_init extern uart.o",
        main="void uart_init(void); int main(void) { uart_init(); return 0; }",
        files={"uart.cpp": '<<extern "C"|>> void uart_init() {}'},
        file_cflags={"uart.cpp": ["-fno-exceptions"]},
    ),
    "undefined-overload": variant(
        "uart::set(long) uart::set(int) uart.o",
        main="int start(void); int main(void) { return start(); }",
        files={
            "uart.cpp": "namespace uart { void set(int) {} }",
            "app.cpp": 'namespace uart { void set(<<int|long>>); } extern "C" int start() { uart::set(1); return 0; }',
        },
        flags="-O1 -fno-exceptions",
    ),
    "undefined-system-call": variant(
        "_sbrk nosys.specs",
        main=(
            "void *malloc(unsigned); <<void *_sbrk(int n) { return (void *)0x20001000; "
            "}|>> int main(void) { return !malloc(1); }"
        ),
        libs=["@libc.a"],
    ),
    "undefined-no-libgcc": variant(
        "__aeabi_uidiv -lgcc", "cortex-m0", main=_RATIO, files=_DIVIDE, good={"libs": ["@libgcc"]}
    ),
    "overflow-of-flash": variant(
        "FLASH font",
        main="const char font[<<1|300>> * 1024] = {1}; volatile int at; int main(void) { return !font[at]; }",
    ),
}
