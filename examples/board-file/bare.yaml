cpu: cortex-m3
memory:
  - {name: FLASH, kind: rom, origin: 0x08000000, length: 128K}
  - {name: RAM, kind: ram, origin: 0x20000000, length: 20K}
devices:
  - {name: PERIPHERALS, type: storage, origin: 0x40000000, length: 1M}
