"""The linker: one module a pass. It sees a processor only through `target.Target`."""
