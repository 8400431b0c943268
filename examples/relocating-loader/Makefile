# One ELF file, run at three addresses with no relinking. Its code moves in flash, and its variables stay in RAM.
include ../common/rules.mk

run: $(BUILD)/app.elf
	$(BOOT) stm32f103 $<
	$(BOOT) stm32f103 $< --relocate 0x08004000
	$(BOOT) stm32f103 $< --relocate 0x08010000

$(BUILD)/app.elf: $(START) $(BUILD)/main.o
	$(LINK) --emit-relocs -T stm32f103.lds $^ -o $@
