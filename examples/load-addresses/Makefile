# The worked examples of docs/load-addresses.md. Two of the images span hundreds of megabytes, but are sparse files.
BUILD ?= build
HERE := $(CURDIR)

show = cd $(BUILD) && ldtool link -T $(HERE)/$(1).lds $(3) a.o b.o -o $(2).elf && \
	ldtool objcopy -O binary $(2).elf && ldtool info $(2).elf

.PHONY: run

run: $(BUILD)/a.o $(BUILD)/b.o
	$(call show,1-no-load-address,1)
	$(call show,2-load-at-zero,2)
	$(call show,2-load-at-zero,2-tutorial,--orphan-lma=vma)
	$(call show,3-two-load-addresses,3)
	$(call show,4-one-section,4)

$(BUILD)/%.o: %.s
	@mkdir -p $(BUILD)
	arm-none-eabi-as $< -o $@
	arm-none-eabi-objcopy -R .ARM.attributes -R .data -R .bss $@
