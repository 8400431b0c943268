# Seven modules, five of which take turns in 256 bytes of RAM. plan.ovl says how.
include ../common/rules.mk

OBJECTS = $(START) $(foreach number,1 2 3 4 5 6 7,$(BUILD)/mod$(number).o)

run: $(BUILD)/app.elf $(BUILD)/app.bin
	ldtool map --top 0 $(BUILD)/app.elf
	$(BOOT) stm32f103 $(BUILD)/app.bin --overlay-loads

$(BUILD)/app.elf: $(OBJECTS) board.lds plan.ovl
	$(LINK) -T board.lds $(OBJECTS) --overlays plan.ovl --map=$(BUILD)/app.html -o $@
