# The S3C2440 boots from NAND: its boot ROM copies the first 4 KB to address 0, and that code must fetch the rest.
# start.S explains which instructions work before the copy. The last command shows what happens to one that does not.
CPU = -mcpu=arm920t -marm
include ../common/rules.mk

run: $(BUILD)/app.bin $(BUILD)/too-early.bin
	$(BOOT) s3c2440 $(BUILD)/app.bin --trace --expect "end of the table"
	$(BOOT) s3c2440 $(BUILD)/too-early.bin; test $$? = 125

$(BUILD)/app.elf: $(BUILD)/start.o
$(BUILD)/too-early.elf: $(BUILD)/too-early/start.o
$(BUILD)/app.elf $(BUILD)/too-early.elf: $(BUILD)/nand.o $(BUILD)/main.o
	$(LINK) -T board.lds $^ -o $@

$(BUILD)/too-early/start.o: start.S
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -DTOO_EARLY -c $< -o $@
