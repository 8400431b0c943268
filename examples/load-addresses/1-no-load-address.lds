SECTIONS { first 0x30000000 : {a.o} }
