description: BBC micro:bit, with a Nordic nRF51822
cpu: cortex-m0
clock: 16MHz
memory:
  - {name: FLASH, kind: rom, origin: 0x00000000, length: 256K}
  - {name: UICR, kind: rom, origin: 0x10001000, length: 1K}
  - {name: RAM, kind: ram, origin: 0x20000000, length: 16K}
devices:
  - {name: FICR, type: storage, origin: 0x10000000}
  - {name: PERIPHERALS, type: storage, origin: 0x40000000, length: 128K}
  - {name: RADIO, type: unmodelled, origin: 0x40001000, length: 4K}
  - {name: UART0, type: nrf51-uart, origin: 0x40002000, irq: 2, console: true}
  - {name: TIMER0, type: nrf51-timer, origin: 0x40008000, irq: 8}
  - {name: TIMER1, type: nrf51-timer, origin: 0x40009000, irq: 9}
  - {name: TIMER2, type: nrf51-timer, origin: 0x4000A000, irq: 10}
  - {name: RNG, type: nrf51-rng, origin: 0x4000D000, irq: 13}
  - {name: NVMC, type: nrf51-nvmc, origin: 0x4001E000, bank: FLASH}
  - {name: GPIO, type: storage, origin: 0x50000000, length: 4K}
  - {name: ROM_TABLE, type: storage, origin: 0xF0000000, length: 4K}
registers:
  - {name: CODEPAGESIZE, address: 0x10000010, reset: 1024, read_only: 0xFFFFFFFF}
  - {name: CODESIZE, address: 0x10000014, reset: 256, read_only: 0xFFFFFFFF}
  - {name: HFCLKSTART, address: 0x40000000}
  - {name: LFCLKSTART, address: 0x40000008}
  - {name: HFCLKSTARTED, address: 0x40000100, follows: {0: HFCLKSTART.0}}
  - {name: LFCLKSTARTED, address: 0x40000104, follows: {0: LFCLKSTART.0}}
  - {name: HFCLKSTAT, address: 0x4000040C, reset: 0x10000, follows: {0: HFCLKSTART.0}}
  - {name: LFCLKSTAT, address: 0x40000418, follows: {1..0: LFCLKSRC.1..0, 16: LFCLKSTART.0}}
  - {name: LFCLKSRC, address: 0x40000518}
  - {name: RTC0_START, address: 0x4000B000, unmodelled: RTC0}
  - {name: WDT_START, address: 0x40010000, unmodelled: the watchdog}
  - {name: RTC1_START, address: 0x40011000, unmodelled: RTC1}
  - {name: GPIO_IN, address: 0x50000510, reset: 0x04020000, read_only: 0xFFFFFFFF}  # both buttons up
