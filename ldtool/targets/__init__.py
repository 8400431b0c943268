"""What the linker knows about each processor."""
