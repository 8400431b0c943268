"""The engine's numbers for ARM registers."""

from ldtool.emulator.cores.base import Register

APSR_NZCV, CPSR, FPSCR, LR, PC, SP, SPSR, D0, R0, R12, S0 = 2, 3, 6, 10, 11, 12, 13, 14, 66, 78, 79
IPSR, MSP, PSP, CONTROL, XPSR, PRIMASK, BASEPRI, FAULTMASK, XPSR_NZCVQG = 114, 115, 116, 117, 120, 123, 124, 126, 138

NUMBERED = [*range(R0, R0 + 13), SP, LR, PC]
GENERAL = [*(Register(f"r{n}", R0 + n) for n in range(13)), Register("sp", SP), Register("lr", LR), Register("pc", PC)]
FLOATING = [*(Register(f"d{n}", D0 + n, 64, "fpu") for n in range(16)), Register("fpscr", FPSCR, 32, "fpu")]
