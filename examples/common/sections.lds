/* For a script that has declared the regions FLASH and RAM. */
SECTIONS
{
  .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) . = ALIGN(4); } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : ALIGN(4) { data_start = .; *(.data .data.* .sdata .sdata.*) . = ALIGN(4); data_end = .; } > RAM AT> FLASH
  .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.bss .bss.* .sbss .sbss.* COMMON) . = ALIGN(4); bss_end = .; } > RAM
  data_load = LOADADDR(.data);
}
stack_top = ORIGIN(RAM) + LENGTH(RAM);
ENTRY(Reset_Handler)
