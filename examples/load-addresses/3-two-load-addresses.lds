SECTIONS {
  first 0x30000000 : AT(0x30000000) {a.o}
  second 0x30000100 : AT(0x10000000) {b.o}
}
