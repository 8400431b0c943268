"""Link, convert and boot ARM and RISC-V firmware."""

__version__ = "0.1.0"
