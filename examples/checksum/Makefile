# A Cortex-M3 program that checks its own CRC. `make run` boots it from a .bin and from a .hex.
BUILD ?= build
CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m3 -mthumb -Os -g -Wall -ffreestanding

.PHONY: run clean

run: $(BUILD)/app.bin $(BUILD)/app.hex
	ldtool boot --timeout 20 board.yaml $(BUILD)/app.bin
	ldtool boot --timeout 20 board.yaml $(BUILD)/app.hex

$(BUILD)/main.o: main.c
	mkdir -p $(BUILD)
	$(CC) $(CFLAGS) -c $< -o $@

$(BUILD)/app.elf: $(BUILD)/main.o board.lds
	ldtool link -T board.lds --checksum image_crc=crc32 $< -o $@

$(BUILD)/app.bin: $(BUILD)/app.elf
	ldtool objcopy -O binary $< $@

$(BUILD)/app.hex: $(BUILD)/app.elf
	ldtool objcopy -O ihex $< $@

clean:
	rm -f $(addprefix $(BUILD)/,main.o app.elf app.bin app.hex)
