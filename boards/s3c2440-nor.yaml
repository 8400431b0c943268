description: Samsung S3C2440, booting from NOR
extends: s3c2440
bootstrap: none
memory:
  # Start-up code tells NOR from NAND by writing to address 0 and reading it back.
  - {name: NOR, kind: rom, origin: 0x00000000, length: 2M, writes: ignore}
  - {name: SRAM, origin: 0x40000000}
