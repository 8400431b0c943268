# An ordinary gcc build. The -B flag is all that makes it link with ldtool.
BUILD ?= build
SOURCES := ../hello
CC := arm-none-eabi-gcc
CFLAGS := -mcpu=cortex-m3 -mthumb -Os -g -ffunction-sections -fdata-sections
LDFLAGS := -nostartfiles -T $(SOURCES)/board.lds -Wl,--gc-sections,-Map=$(BUILD)/app.map
OBJECTS := $(BUILD)/start.o $(BUILD)/main.o

.PHONY: run

run: $(BUILD)/app.elf $(BUILD)/gnu.elf
	ldtool diff $^
	ldtool boot $(SOURCES)/board.yaml $<

$(BUILD)/app.elf: $(OBJECTS)
	$(CC) -B"$$(ldtool ld-dir)" $(CFLAGS) $(LDFLAGS) $^ -o $@

# The same link by GNU ld, only to compare with.
$(BUILD)/gnu.elf: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

$(BUILD)/%.o: $(SOURCES)/%.c
	@mkdir -p $(BUILD)
	$(CC) $(CFLAGS) -c $< -o $@
