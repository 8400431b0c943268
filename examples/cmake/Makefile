BUILD ?= build

.PHONY: run

run:
	cmake -S . -B $(BUILD)
	cmake --build $(BUILD)
	ldtool boot ../hello/board.yaml $(BUILD)/app.elf
