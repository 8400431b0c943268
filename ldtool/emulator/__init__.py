"""An emulated board. It never imports the linker, so that a boot stays an independent check of a link."""
