# Shared by each processor's overlay_runtime/Makefile. The objects are checked in, so that a link needs no compiler:
# run make there after changing a source. OUT puts them in another folder.
OUT ?= .
SHARED := ../../../overlay/runtime
MANAGER := $(SHARED)/manager.c $(SHARED)/ovly.h processor.h
FLAGS := -Os -Wall -Wextra -Werror -ffreestanding -ffunction-sections -fno-ident -fno-jump-tables \
	-fno-tree-loop-distribute-patterns -fno-unwind-tables -fno-asynchronous-unwind-tables -Wa,--noexecstack -I.
COMPILE = $(CC) $(FLAGS) $(VARIANT_$*) -c $< -o $@
