"""Compiles the hot modules with mypyc, in the copy of the source that is the current folder."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from mypyc.build import mypycify
from setuptools import setup
from setuptools.command.build_ext import build_ext

# Only those whose loops run once for each section, symbol, relocation or emulated exception: every other would just
# lengthen the build.
# A compiled class checks its annotations at run time, and cannot be subclassed or patched by plain Python.
HOT_MODULES = {
    "elf": "archive file native structs writer",
    "emulator": "bus clock engine idle memory registers runner",
    "emulator/cores": "base classic_arm cortex_m nvic riscv",
    "link": "addresses descriptions dynamic eh_frame expressions garbage gnu_order got layout merging objects "
    "orphans placement provided reading relocating sections statements symbol_table symbols target wildcards",
    "report": "gnu_map gnu_symbols",
    "targets": "attribute_inputs",
    "targets/arm": "exidx fields relocations veneer_code veneers",
    "targets/riscv": "fields leftovers relaxation relocations shortened",
}


class BuildOnEveryCore(build_ext):
    def build_extensions(self):
        compile_files = self.compiler.compile

        def compile_at_once(sources, **options):
            largest_first = sorted(sources, key=os.path.getsize, reverse=True)
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return [name for name, *_ in pool.map(lambda path: compile_files([path], **options), largest_first)]

        self.compiler.compile = compile_at_once
        if self.compiler.compiler_type == "unix":
            # Modules call one another directly, and a newer compiler's warnings stop nothing.
            flags = ["-fvisibility=hidden", "-w", "-Wno-error"]
            banner = subprocess.run([*self.compiler.compiler_so, "--version"], capture_output=True).stdout
            if b"Free Software Foundation" in banner:  # only GCC is sure to have a linker that can do this
                flags += ["-O1", "-flto=auto"]
            for extension in self.extensions:
                extension.extra_compile_args = [*extension.extra_compile_args, *flags]
                extension.extra_link_args = flags
        self.compiler.add_include_dir("build/ldtool")
        super().build_extensions()


if __name__ == "__main__":
    paths = [f"ldtool/{package}/{name}.py" for package, names in HOT_MODULES.items() for name in names.split()]
    checks = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent"]
    setup(
        name="ldtool",
        packages=[],
        ext_modules=mypycify(
            [*checks, *paths], opt_level="1", debug_level="0", multi_file=True, group_name="ldtool.hot"
        ),
        cmdclass={"build_ext": BuildOnEveryCore},
        script_args=["--quiet", "build_ext", "--inplace", f"--parallel={os.cpu_count() or 1}"],
    )
