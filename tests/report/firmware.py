"""A small program with a library, two initialised RAM banks and overlays, for the tests of maps."""

from tests.tools import ARM, ldtool, run

SOURCES = {
    "main.cpp": """
        namespace motor { int speed(int); int speed(int, int); int table[100] = {1}; }
        extern "C" { int checksum(int); extern char stack_top; void reset(); }
        static char buffer[1000];
        __attribute__((section(".fast"))) int gain = 3;
        __attribute__((noinline)) static int helper(int x) { return checksum(x) + buffer[x]; }
        __attribute__((noinline)) int motor::speed(int x) { return helper(x) + table[x]; }
        int motor::speed(int x, int y) { return x * y; }
        __attribute__((section(".one"))) int one() { return 1; }
        __attribute__((section(".two"))) int two(int x) { return x * x + gain; }
        extern "C" void tick() { buffer[gain]++; }
        void reset() { for (;;) gain = motor::speed(gain); }
        extern const void *const vectors[] __attribute__((section(".vectors"))) = {
            &stack_top, (void *)reset, (void *)tick};
    """,
    "checksum.c": "int mix(int); int checksum(int x) { return mix(x) + 1; }",
    "mix.c": "int mix(int x) { return x * 31; }",
}

SCRIPT = """ENTRY(reset)
MEMORY { FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 16K
         RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 8K
         CCM (rw) : ORIGIN = 0x10000000, LENGTH = 1K }
SECTIONS {
  .text : { KEEP(*(.vectors)) LONG(7) . = ALIGN(32); *(.text*) } > FLASH
  .data : { *(.data*) } > RAM AT> FLASH
  .fast : { *(.fast) } > CCM AT> FLASH
  OVERLAY : { .one { KEEP(*(.one)) } .two { KEEP(*(.two)) } } > RAM AT> FLASH
  .bss (NOLOAD) : { *(.bss*) } > RAM
  .stack (NOLOAD) : ALIGN(8) { . += 0x400; stack_top = .; } > RAM
  /DISCARD/ : { *(.ARM.exidx*) }
}
"""

ARGUMENTS = ["-T", "board.lds", "main.o", "libsum.a", "--gc-sections"]


def build(folder):
    for name, text in {**SOURCES, "board.lds": SCRIPT}.items():
        (folder / name).write_text(text)
    flags = ["-mcpu=cortex-m4", "-mthumb", "-O1", "-fno-exceptions", "-ffunction-sections", "-fdata-sections"]
    run(ARM + "gcc", *flags, "-c", *SOURCES, cwd=folder)
    run(ARM + "ar", "rcs", "libsum.a", "checksum.o", "mix.o", cwd=folder)
    return folder


def link(folder, *extra, **options):
    return ldtool("link", *ARGUMENTS, "-o", "app.elf", *extra, cwd=folder, **options)
