"""32-bit ARM, from ARM7TDMI to Cortex-M, R and A."""
