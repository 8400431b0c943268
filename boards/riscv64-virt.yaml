description: QEMU's virt machine, with no BIOS
extends: riscv32-virt
cpu: rv64gc
