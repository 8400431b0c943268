"""Overlay trees that load themselves. `extension` lists the passes; runtime/manager.c runs on the board."""
