"""Reading and writing ELF files and archives."""
