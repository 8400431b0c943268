"""RISC-V: RV32 and RV64."""
