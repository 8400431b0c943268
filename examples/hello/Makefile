# The objects are checked in, so that this runs with no cross compiler. `make objects` builds them again.
BUILD ?= build
OBJECTS ?= .
CFLAGS := -mcpu=cortex-m3 -mthumb -O1 -g -ffreestanding -fdebug-prefix-map=$(CURDIR)=.

.PHONY: run objects

run:
	@mkdir -p $(BUILD)
	ldtool link -T board.lds start.o main.o -o $(BUILD)/hello.elf
	ldtool objcopy -O binary $(BUILD)/hello.elf
	ldtool map $(BUILD)/hello.elf --board board.yaml
	ldtool boot board.yaml $(BUILD)/hello.bin

objects:
	arm-none-eabi-gcc $(CFLAGS) -c start.c -o $(OBJECTS)/start.o
	arm-none-eabi-gcc $(CFLAGS) -c main.c -o $(OBJECTS)/main.o
