include ../../../overlay/runtime/rules.mk
CC := riscv64-unknown-elf-gcc
FLAGS += -mno-relax -mcmodel=medany -msmall-data-limit=0

# The base instruction sets, which every core of that width can run.
VARIANT_rv32e := -march=rv32e_zifencei -mabi=ilp32e
VARIANT_rv32 := -march=rv32i_zifencei -mabi=ilp32
VARIANT_rv32c := -march=rv32ic_zifencei -mabi=ilp32
VARIANT_rv64 := -march=rv64i_zifencei -mabi=lp64
VARIANT_rv32f := -march=rv32if -mabi=ilp32
VARIANT_rv32d := -march=rv32ifd -mabi=ilp32
VARIANT_rv64f := -march=rv64if -mabi=lp64
VARIANT_rv64d := -march=rv64ifd -mabi=lp64

OBJECTS := $(foreach part,manager entry stub,$(part)-rv32e $(part)-rv32 $(part)-rv32c $(part)-rv64) \
	fpu-rv32f fpu-rv32d fpu-rv64f fpu-rv64d
all: $(OBJECTS:%=$(OUT)/%.o)

$(OUT)/manager-%.o: $(MANAGER) ; $(COMPILE)
$(OUT)/entry-%.o: entry.S macros.inc ; $(COMPILE)
$(OUT)/stub-%.o: stub.S macros.inc ; $(COMPILE)
$(OUT)/fpu-%.o: fpu.S macros.inc ; $(COMPILE)
