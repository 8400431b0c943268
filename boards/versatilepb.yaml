description: Arm Versatile/PB, as in QEMU
cpu: arm926ej-s
clock: 50MHz
memory:
  - {name: SDRAM, kind: ram, origin: 0x00000000, length: 128M}
devices:
  - {name: SYSTEM, type: storage, origin: 0x10000000, length: 2M}
  - {name: ETHERNET, type: unmodelled, origin: 0x10010000, length: 16}
  - {name: DMAC, type: unmodelled, origin: 0x10130000, length: 4K}
  - {name: VIC, type: pl190, origin: 0x10140000}
  - {name: TIMER01, type: sp804, origin: 0x101E2000, irq: 4, clock: 1MHz}
  - {name: TIMER23, type: sp804, origin: 0x101E3000, irq: 5, clock: 1MHz}
  - {name: UART0, type: pl011, origin: 0x101F1000, irq: 12, console: true}
  - {name: UART1, type: pl011, origin: 0x101F2000, irq: 13}
  - {name: UART2, type: pl011, origin: 0x101F3000, irq: 14}
registers:
  - {name: SYS_ID, address: 0x10000000, reset: 0x41007004, read_only: 0xFFFFFFFF}
