SECTIONS { first 0x30000000 : AT(0) {a.o} }
