ENTRY(reset)

MEMORY
{
  FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 64K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 20K
}

SECTIONS
{
  .vectors : { image_start = .; KEEP(*(.vectors)) } > FLASH

  /* This leaves a gap after the vectors, which would be 0x00 from a .bin and 0xFF from a .hex.
     --checksum fills it in the ELF file, so one CRC is right for both. */
  .text ORIGIN(FLASH) + 0x200 : { *(.text .text.* .rodata .rodata.*) . = ALIGN(4); } > FLASH

  .data : ALIGN(4) { data_start = .; *(.data .data.*) . = ALIGN(4); data_end = .; } > RAM AT> FLASH
  data_image = LOADADDR(.data);

  /* Last in flash, so that the CRC covers everything else, the stored copy of .data included. */
  .checksum : ALIGN(4) { image_crc = .; LONG(0) } > FLASH

  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
