# What the examples that boot have in common. Include it first, and set CPU before it if that is not a Cortex-M3.
BUILD ?= build
CPU ?= -mcpu=cortex-m3 -mthumb
CC = arm-none-eabi-gcc
CFLAGS += $(CPU) -Os -g -Wall -ffreestanding -ffunction-sections -fdata-sections -I../common
LINK = ldtool link --gc-sections -L../common
BOOT = ldtool boot --timeout 20
START = $(BUILD)/cortex_m_start.o

vpath cortex_m_start.c ../common

.PHONY: run
.SECONDARY:
.DEFAULT_GOAL := run

$(BUILD)/%.o: %.c
	@mkdir -p $(BUILD)
	$(CC) $(CFLAGS) -c $< -o $@

$(BUILD)/%.o: %.S
	@mkdir -p $(BUILD)
	$(CC) $(CFLAGS) -c $< -o $@

$(BUILD)/%.bin: $(BUILD)/%.elf
	ldtool objcopy -O binary $< $@

$(BUILD)/%.hex: $(BUILD)/%.elf
	ldtool objcopy -O ihex $< $@
