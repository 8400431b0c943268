description: Arm MPS2 with the AN385 image, as in QEMU
cpu: cortex-m3
clock: 25MHz
memory:
  - {name: SSRAM1, kind: ram, origin: 0x00000000, length: 4M}
  - {name: SSRAM1_MIRROR, kind: mirror, origin: 0x00400000, of: SSRAM1}
  - {name: BLOCKRAM, kind: ram, origin: 0x01000000, length: 16K}
  - {name: BLOCKRAM_MIRROR, kind: mirror, origin: 0x01004000, length: 48K, of: BLOCKRAM}
  - {name: SSRAM23, kind: ram, origin: 0x20000000, length: 4M}
  - {name: SSRAM23_MIRROR, kind: mirror, origin: 0x20400000, of: SSRAM23}
  - {name: PSRAM, kind: ram, origin: 0x21000000, length: 16M}
devices:
  - {name: PERIPHERALS, type: storage, origin: 0x40000000, length: 192K}
  - {name: SysTick, type: systick, origin: 0xE000E010, clock: 1MHz}
  - {name: TIMER0, type: cmsdk-timer, origin: 0x40000000, irq: 8}
  - {name: TIMER1, type: cmsdk-timer, origin: 0x40001000, irq: 9}
  - {name: DUALTIMER, type: sp804, origin: 0x40002000, irq: 10}
  - {name: UART0, type: cmsdk-uart, origin: 0x40004000, irq: [0, 1], console: true}
  - {name: UART1, type: cmsdk-uart, origin: 0x40005000, irq: [2, 3]}
  - {name: UART2, type: cmsdk-uart, origin: 0x40006000, irq: [4, 5]}
  - {name: UART3, type: cmsdk-uart, origin: 0x40007000, irq: [18, 19]}
  - {name: UART4, type: cmsdk-uart, origin: 0x40009000, irq: [20, 21]}
  - {name: ETHERNET, type: unmodelled, origin: 0x40200000, length: 256}
registers:
  - {name: WDOGCONTROL, address: 0x40008008, unmodelled: the watchdog}
