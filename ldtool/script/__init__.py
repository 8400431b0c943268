"""One syntax tree for linker scripts, and the readers that produce it."""
