"""Converting between ELF files and images, and editing them, as GNU objcopy does."""
