# A bootloader and its application, programmed together. The bootloader counts its boots in flash, then starts the
# application, which resets the board once.
include ../common/rules.mk

run: $(BUILD)/bootloader.hex $(BUILD)/application.bin
	$(BOOT) stm32f103 $(BUILD)/bootloader.hex --load $(BUILD)/application.bin@0x08004000

$(BUILD)/bootloader.elf: $(START) $(BUILD)/bootloader.o
	$(LINK) -T stm32f103.lds $^ -o $@

$(BUILD)/application.elf: $(START) $(BUILD)/application.o
	$(LINK) -T application.lds $^ -o $@
