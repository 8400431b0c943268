# Links in memory and runs, leaving no ELF file behind. What follows -- reaches the firmware.
include ../common/rules.mk

run: $(START) $(BUILD)/main.o
	$(BOOT) stm32f103 -L../common -T stm32f103.lds $^ -- hello from the command line
