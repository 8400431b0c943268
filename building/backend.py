"""Builds ldtool with hatchling, adding two things to a wheel that make it faster and change no result.

They are the parser's tables, which would otherwise be made on the first run, and the hot modules compiled to C, where
there is a compiler. LDTOOL_COMPILE=0 leaves the modules as they are, and LDTOOL_COMPILE=1 insists on compiling them.
An editable install has neither.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from hatchling.build import *  # noqa: F403 (every other hook of a build backend)
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MYPYC = ["mypy>=2.5,<2.6", "librt>=0.17,<0.18", "setuptools>=70"]
SOURCES = ("ldtool", "grammars")
WRITE_TABLES = "from ldtool.script.tables import write_tables; write_tables('tables')"


def can_compile():
    if choice := os.environ.get("LDTOOL_COMPILE"):
        return choice != "0"
    if sys.implementation.name != "cpython":
        return False
    if os.name == "nt":  # only setuptools knows where to look for the compiler
        return True
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    trial = [*compiler, "-I", sysconfig.get_path("include"), "-fsyntax-only", "-x", "c", "-"]
    try:
        return not subprocess.run(trial, input=b"#include <Python.h>\n", capture_output=True).returncode
    except OSError:
        return False


def get_requires_for_build_wheel(config_settings=None):
    return ["lark>=1.2,<2", *(MYPYC if can_compile() else [])]


class FasterWheel(BuildHookInterface):
    def initialize(self, version, build_data):
        self.scratch = tempfile.TemporaryDirectory(prefix="ldtool-build-")
        if version == "editable":
            return
        folder = Path(self.scratch.name)
        for name in SOURCES:
            shutil.copytree(Path(self.root, name), folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        subprocess.run([sys.executable, "-c", WRITE_TABLES], cwd=folder, check=True)
        build_data["force_include"][str(folder / "tables")] = "ldtool/data/tables"
        if can_compile() and self.compile(folder):
            build_data.update(pure_python=False, infer_tag=True)
            for path in (folder / "ldtool").rglob("*" + EXTENSION_SUFFIXES[0]):
                build_data["force_include"][str(path)] = path.relative_to(folder).as_posix()

    def compile(self, folder):
        for step in ([str(Path(self.root, "building", "compile.py"))], ["-c", "import ldtool.api.link"]):
            result = subprocess.run([sys.executable, *step], cwd=folder, capture_output=True, errors="replace")
            if result.returncode:
                complaint = f"{result.stdout}{result.stderr}\nldtool's hot modules did not compile"
                if os.environ.get("LDTOOL_COMPILE"):
                    self.app.abort(complaint)
                self.app.display_warning(complaint + ", so they are installed as plain Python")
                return False
        return True

    def finalize(self, version, build_data, artifact_path):
        self.scratch.cleanup()
