description: QEMU's virt machine, with no BIOS
cpu: rv32gc
clock: 50MHz
memory:
  - {name: RAM, kind: ram, origin: 0x80000000, length: 128M}
devices:
  - {name: TEST, type: sifive-test, origin: 0x00100000}
  - {name: CLINT, type: clint, origin: 0x02000000, clock: 10MHz}
  - {name: PLIC, type: plic, origin: 0x0C000000}
  - {name: UART0, type: ns16550, origin: 0x10000000, irq: 10, console: true}
  - {name: VIRTIO, type: unmodelled, origin: 0x10001000, length: 32K}
