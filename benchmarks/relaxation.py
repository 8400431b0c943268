"""Times a RISC-V link with more and more relaxable sites in one section.

usage: python benchmarks/relaxation.py [--gnu] [SITES...]

The time for each site should stay level. --gnu also times GNU ld, which is slow at this, and compares the images.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PREFIX = "riscv64-unknown-elf-"
LDTOOL = Path(sys.executable).with_name("ldtool")
SITES_IN_A_FUNCTION = 8
VARIABLES = 256
REPEATS = 3


def source(sites: int) -> str:
    """Functions that call near and far, and load variables by absolute and by relative address."""
    count = sites // SITES_IN_A_FUNCTION
    lines = [".globl _start", "_start:"]
    for n in range(count):
        variable = f"variable{n % VARIABLES}"
        lines += [f".p2align 2\n.globl function{n}\n.type function{n}, @function\nfunction{n}:"]
        lines += [f"call function{(n + step) % count}" for step in (1, 60, 1000, count // 2)]
        lines += [f"lui a0, %hi({variable})\nlw a0, %lo({variable})(a0)", f"lla a1, {variable}"] * 2
        lines += [f"ret\n.size function{n}, . - function{n}"]
    return "\n".join([*lines, ".data", *(f"variable{n}: .skip 24" for n in range(VARIABLES)), ""])


def link(linker: list[str], folder: str, repeats: int) -> tuple[float, bytes]:
    """The best time, and the image."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run([*linker, "-melf32lriscv", "sites.o", "-o", "sites.elf"], cwd=folder, check=True)
        times.append(time.perf_counter() - start)
    subprocess.run([PREFIX + "objcopy", "-O", "binary", "sites.elf", "sites.bin"], cwd=folder, check=True)
    return min(times), Path(folder, "sites.bin").read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gnu", action="store_true")
    parser.add_argument("sites", nargs="*", type=int, default=[12_000, 24_000, 48_000, 96_000])
    options = parser.parse_args()
    for sites in options.sites:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "sites.s").write_text(source(sites))
            subprocess.run([PREFIX + "as", "-march=rv32imac", "sites.s", "-o", "sites.o"], cwd=folder, check=True)
            seconds, image = link([str(LDTOOL), "link"], folder, REPEATS)
            line = f"{sites:7} sites: ldtool {seconds:5.2f} s, {seconds / sites * 1e6:4.1f} µs each"
            if options.gnu:
                seconds, expected = link([PREFIX + "ld"], folder, 1)
                line += f"; GNU ld {seconds:6.2f} s, {'the same image' if image == expected else 'A DIFFERENT IMAGE'}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
