description: SiFive HiFive1 and HiFive1 Rev B, with an FE310
cpu: rv32imac
clock: 16MHz
# The board's bootloader has the first 64K of flash, and jumps to the program: at 0x20010000 on Rev B, and at
# 0x20400000 before it.
start: entry
memory:
  - {name: FLASH, kind: rom, origin: 0x20010000, length: 16320K}
  - {name: ITIM, kind: ram, origin: 0x08000000, length: 8K}
  - {name: DTIM, kind: ram, origin: 0x80000000, length: 16K}
devices:
  - {name: CLINT, type: clint, origin: 0x02000000, clock: 32768Hz}
  - {name: PLIC, type: plic, origin: 0x0C000000}
  - {name: PERIPHERALS, type: storage, origin: 0x10000000, length: 216K}
  - {name: UART0, type: sifive-uart, origin: 0x10013000, irq: 3, console: true}
  - {name: UART1, type: sifive-uart, origin: 0x10023000, irq: 4}
registers:
  - {name: WDOGCFG, address: 0x10000000, unmodelled: the watchdog, unmodelled_bits: 0x3000}
  - {name: LFROSCCFG, address: 0x10000070, reset: 0x40100004, follows: {31: 30}}
  - {name: HFROSCCFG, address: 0x10008000, reset: 0x40100004, follows: {31: 30}}
  - {name: HFXOSCCFG, address: 0x10008004, reset: 0x40000000, follows: {31: 30}}
  - {name: PLLCFG, address: 0x10008008, reset: 0x80060DF1, read_only: 0x80000000}  # always locked
  - {name: PLLOUTDIV, address: 0x1000800C, reset: 0x100}
