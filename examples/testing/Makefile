# Firmware tested from pytest: test_thermostat.py links it, boots it, types at it and reads its variables.
include ../common/rules.mk

run: $(START) $(BUILD)/thermostat.o
	BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 pytest -q -p no:cacheprovider test_thermostat.py
