description: Samsung S3C2440, as on the Mini2440 and JZ2440, booting from NAND
cpu: arm920t
clock: 100MHz
bootstrap: {from: NAND, length: 4K, to: 0x00000000}
memory:
  - {name: NAND, kind: nand, length: 256M}
  - {name: SRAM, kind: ram, origin: 0x00000000, length: 4K}
  - {name: SDRAM, kind: ram, origin: 0x30000000, length: 64M, enabled_by: MEMCON}
devices:
  - {name: MEMCON, type: storage, origin: 0x48000000}
  - {name: INTC, type: s3c2440-intc, origin: 0x4A000000}
  - {name: DMA, type: unmodelled, origin: 0x4B000000}
  - {name: CLOCKS, type: storage, origin: 0x4C000000}
  - {name: LCD, type: storage, origin: 0x4D000000, length: 2K}
  - {name: NFCON, type: s3c2440-nand, origin: 0x4E000000, bank: NAND}
  - {name: UART0, type: s3c2440-uart, origin: 0x50000000, irq: [32, 33], console: true}
  - {name: UART1, type: s3c2440-uart, origin: 0x50004000, irq: [35, 36]}
  - {name: UART2, type: s3c2440-uart, origin: 0x50008000, irq: [38, 39]}
  - {name: TIMERS, type: s3c2440-timer, origin: 0x51000000, irq: [10, 11, 12, 13, 14], clock: 50MHz}
  - {name: WATCHDOG, type: storage, origin: 0x53000000}
  - {name: IIC, type: storage, origin: 0x54000000}
  - {name: GPIO, type: storage, origin: 0x56000000}
  - {name: RTC, type: storage, origin: 0x57000000}
  - {name: ADC, type: storage, origin: 0x58000000}
registers:
  - {name: CLKCON, address: 0x4C00000C, reset: 0x00FFFFF0}
  - {name: MPLLCON, address: 0x4C000004, reset: 0x00096030}
  - {name: WTCON, address: 0x53000000, reset: 0x8021, unmodelled: the watchdog, unmodelled_bits: 0x20}
  - {name: GSTATUS1, address: 0x560000B0, reset: 0x32440001, read_only: 0xFFFFFFFF}
