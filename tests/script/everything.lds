/* Every construct of the language, once. */
# 1 "board.lds.S"
OUTPUT_FORMAT("elf32-littlearm", "elf32-bigarm", "elf32-littlearm")
OUTPUT_ARCH(arm) SEARCH_DIR(.) ENTRY(start); EXTERN(one, two three)
INPUT(a.o , -lc AS_NEEDED(b.o =/c.o)) GROUP(libm.a "lib c.a")
FORCE_COMMON_ALLOCATION LD_FEATURE("SANE_EXPR") NOCROSSREFS(.text .data) NOFLOAT
VERSION { V1 { global: one; extern "C++" { two*; }; local: *; }; }
size = DEFINED(size) ? size : 4K,
MEMORY
{
  ROM (rx!w) : ORIGIN = 0x0, LENGTH = 256K
  RAM-1 (w !x) : org = $2000 + ORIGIN(ROM), len = 1M,
  "fast" : o = 10h * 4, l = LENGTH(RAM-1) / 2
}
REGION_ALIAS("CODE", ROM)
PHDRS { text PT_LOAD FILEHDR PHDRS FLAGS(5); data 1 AT(0x100); }
SECTIONS
{
  . = SEGMENT_START("text-segment", 0x8000) + SIZEOF_HEADERS;
  .text ALIGN(4) : AT(0) ALIGN(8) SUBALIGN(2) ONLY_IF_RO
  {
    KEEP(*(SORT_NONE(.init))) a.o lib.a:b?.o(.text .text.*);
    EXCLUDE_FILE(*x.o y.o) *(SORT(SORT_BY_ALIGNMENT(.a*)) EXCLUDE_FILE(z.o) .b[0-9])
    INPUT_SECTION_FLAGS(SHF_WRITE & !SHF_ALLOC) SORT(*)(SORT_BY_INIT_PRIORITY(.i.*))
    PROVIDE(end = .); HIDDEN(x = -1); . += 4, y <<= ~2 % 3;
    LONG(a-b) BYTE(1) FILL(0x90) SORT(CONSTRUCTORS) [ .stab ]
    ASSERT(. < 4K && !x, "too big");
  } > ROM :text =0xff
  .data (NOLOAD) : ALIGN_WITH_INPUT { *(COMMON) } > RAM-1 AT> ROM :data :text,
  .note 0x10 (READONLY (TYPE = SHT_NOTE)) : { } =1+2
  /DISCARD/ : { *(.comment) }
  OVERLAY 0x100 : NOCROSSREFS AT(MAX(1, 2))
  {
    .one { o1/*.o(.text) } :text =0
    .two { }
  } > fast
  ASSERT(SIZEOF(.text) >= ALIGNOF(.data) || CONSTANT(MAXPAGESIZE) != 0, message)
  PROVIDE_HIDDEN(z = ABSOLUTE(LOADADDR(.data)) & 7 | 1 << 2);
}
INSERT AFTER .bss
