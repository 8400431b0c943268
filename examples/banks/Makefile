# A program with two initialised banks of RAM and no linker script: once from a bank file, once from the board alone.
include ../common/rules.mk
OBJECTS = $(BUILD)/start.o $(BUILD)/main.o

run: $(BUILD)/from-banks.bin $(BUILD)/from-board.bin $(BUILD)/board.lds
	$(BOOT) stm32f407 $(BUILD)/from-banks.bin
	$(BOOT) stm32f407 $(BUILD)/from-board.bin

$(BUILD)/from-banks.elf: $(OBJECTS) board.cfg
	ldtool link -c board.cfg -stack=2K $(OBJECTS) -o $@ --map

$(BUILD)/from-board.elf: $(OBJECTS)
	ldtool link --board stm32f407 $(OBJECTS) -o $@

# The same layout, for GNU ld.
$(BUILD)/board.lds: board.cfg $(OBJECTS)
	ldtool script board.cfg -stack=2K $(OBJECTS) -o $@
