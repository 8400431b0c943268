"""The mistakes that show in a linked program, before it is ever run."""
