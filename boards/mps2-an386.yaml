description: Arm MPS2 with the AN386 image, as in QEMU
extends: mps2-an385
cpu: cortex-m4
