cpu: cortex-m3
memory:
  - {name: FLASH, kind: rom, origin: 0x08000000, length: 64K}
  - {name: RAM, kind: ram, origin: 0x20000000, length: 20K}
