# Start-up code that waits for a clock. With the bare board ldtool names the register that it is stuck on; with the
# registers declared, it runs.
include ../common/rules.mk

run: $(BUILD)/app.elf
	$(BOOT) bare.yaml $<; test $$? = 125
	$(BOOT) board.yaml $<

$(BUILD)/app.elf: $(START) $(BUILD)/main.o
	$(LINK) -T stm32f103.lds $^ -o $@
