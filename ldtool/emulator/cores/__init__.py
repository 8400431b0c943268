"""What the engine leaves out of each family of processors: reset, exceptions and interrupts."""
