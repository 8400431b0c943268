ENTRY(reset)
SECTIONS
{
  . = 0x30000000;
  .first_stage : { image_start = .; KEEP(*(.vectors)) *nand.o(.text .text.*) }
  ASSERT(SIZEOF(.first_stage) <= 3K, "the first stage and its stack must fit the 4K that the boot ROM copies")
  .text : { *(.text .text.*) *(.rodata .rodata.*) }
  .data : ALIGN(4) { *(.data .data.*) . = ALIGN(4); image_end = .; }
  .bss : ALIGN(4) { bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(4); bss_end = .; }
}
