"""Cases written as edits to the common start-up code and scripts."""

from tests.faults.runner import COMMON, Case

_CPUS = {
    "cortex-m0": ("-mcpu=cortex-m0 -mthumb", "m0.lds", "cm_start.c"),
    "cortex-m3": ("-mcpu=cortex-m3 -mthumb", "cm.lds", "cm_start.c"),
    "cortex-m4f": ("-mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard", "cm.lds", "cm_start.c"),
    "arm926": ("-mcpu=arm926ej-s -marm", "arm.lds", "arm_start.S crt.c"),
    "rv32": ("-march=rv32imac_zicsr -mabi=ilp32", "rv.lds", "rv_start.S crt.c"),
    "rv64": ("-march=rv64imac_zicsr -mabi=lp64 -mcmodel=medany", "rv.lds", "rv_start.S crt.c"),
}
CPUS = list(_CPUS)
MAIN = """
volatile uint32_t baud = 115200, table[40] = {1, [39] = 2}, counts[40];
int main(void) { CHECK(baud == 115200 && table[39] == 2 && counts[39] == 0); return 0; }
"""
# Parts of the common files.
COPY = "for (volatile uint32_t *to = _sdata; to < _edata;) *to++ = *from++;"
CLEAR = "for (volatile uint32_t *to = _sbss; to < _ebss;) *to++ = 0;"
CALL_MAIN = "finish(main());"
LOAD_ADDRESS = "_sidata = LOADADDR(.data);"
STACK = "_estack = ORIGIN(RAM) + LENGTH(RAM);"
VECTORS = ".vectors : { KEEP(*(.vectors)) } > FLASH"
TWO_BANKS = {"LENGTH = 64K": "LENGTH = 60K\n  RAM2 (rwx) : ORIGIN = 0x2000F000, LENGTH = 4K"}


def variant(names="", cpu="cortex-m3", main=MAIN, script=None, start=None, files=None, flags="-O1", **config):
    """`script` and `start` map old text to new, in which @@ is the old. A string replaces the whole file."""
    cpu_flags, script_name, start_names = _CPUS[cpu]
    start_names = [f"common/{name}" for name in start_names.split()]
    texts = COMMON | {"main.c": '#include "semi.h"\n' + main} | (files or {})
    for paths, edits in ([f"common/{script_name}"], script), (start_names, start):
        if isinstance(edits, str):
            texts[paths[0]] = edits
            continue
        for old, new in (edits or {}).items():
            [path] = [path for path in paths if old in texts[path]]
            texts[path] = texts[path].replace(old, new.replace("@@", old))
    archived = [source for sources in config.get("archives", {}).values() for source in sources]
    defaults = {
        "names": names.split(),
        "cpu": cpu,
        "cflags": f"{cpu_flags} -g -ffreestanding -ffunction-sections -fdata-sections {flags}".split(),
        "sources": [*start_names, "main.c", *(name for name in files or () if name not in archived)],
        "ldflags": ["--gc-sections"],
        "script": "" if script == "" else f"common/{script_name}",
    }
    return Case(defaults | config, texts)
