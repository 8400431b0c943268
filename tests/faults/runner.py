"""Builds the two twins of a fault case, and puts them through ldtool's stages.

A case is two programs that differ in one mistake. The good twin must draw no message. For the bad twin, one short
message must hold every entry of `names` ("a|b": either one): within 15 lines, from a command that says at most 60, and
with exit status 125 if that is `boot`. In case.toml, a list under [good] or [bad] extends the top-level one; any other
key replaces it.
"""

import codecs
import gc
import io
import re
import tempfile
import tomllib
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from ldtool.api.boot import Session
from ldtool.cli import main
from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from tests.tools import ARM, RISCV, ldtool, run

HERE = Path(__file__).resolve().parent
COMMON = {f"common/{path.name}": path.read_text() for path in (HERE / "common").iterdir() if path.is_file()}
EMULATIONS = {"rv32": "elf32lriscv", "rv64": "elf64lriscv"}
BEFORE_BOOT = ("link", "objcopy")
ALL_STAGES = (*BEFORE_BOOT, "boot")
# In a file's text, or a flag, <<good|bad>> stands for one or the other.
_CHOICE = re.compile(r"<<([^<|][^|]*|)\|(.*?)>>(?!>)", re.DOTALL)


class Case(NamedTuple):
    config: dict
    files: dict[str, str]

    @classmethod
    def read(cls, name):
        files = {path.name: path.read_text() for path in (HERE / "cases" / name).iterdir()}
        return cls(tomllib.loads(files.pop("case.toml")), COMMON | files)

    def twin(self, which):
        config = dict(self.config)
        for key, value in config.get(which, {}).items():
            config[key] = config.get(key, []) + value if isinstance(value, list) else value
        choice = r"\1" if which == "good" else r"\2"
        return Case(config, {name: _CHOICE.sub(choice, text) for name, text in self.files.items()})

    @property
    def prefix(self):
        return RISCV if self.config["cpu"] in EMULATIONS else ARM

    def object(self, source):
        flags = self.config["cflags"] + self.config.get("file_cflags", {}).get(source, [])
        return _compile(self.prefix, Path(source).name, self.files[source], self.files["common/semi.h"], tuple(flags))


@cache
def _compile(prefix, name, text, header, flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(text)
        Path(folder, "semi.h").write_text(header)
        run(prefix + "gcc", *flags, "-c", name, "-o", "out.o", cwd=folder)
        return Path(folder, "out.o").read_bytes()


@cache
def _toolchain_file(prefix, name, flags):
    option = "-print-libgcc-file-name" if name.startswith("libgcc") else f"-print-file-name={name}"
    return run(prefix + "gcc", *(() if name == "libgcc-default" else flags), option).stdout.strip()


def renamed(case):
    """The same case with another name for every symbol, bar those that an ABI fixes. Near misses stay near."""
    names = set()
    for twin in case.twin("good"), case.twin("bad"):
        members = [source for sources in twin.config.get("archives", {}).values() for source in sources]
        for source in twin.config["sources"] + members:
            names |= {s.name for s in ElfFile(source, twin.object(source)).symbols() if s.type <= c.STT_FUNC}
        names |= set(re.findall(r"(\w+) = [^;\n]*;", twin.files[twin.config["script"]])) - {"ORIGIN", "LENGTH"}
    names = {name for name in names if name.isidentifier() and not name.startswith(("__aeabi", "mem"))}
    new = {name: "q" + codecs.encode(name, "rot13") for name in names}
    pattern = re.compile(rf"(?<![\w.$])({'|'.join(names)})(?![\w$])")
    files = {path: pattern.sub(lambda match: new[match[1]], text) for path, text in case.files.items()}
    return Case(case.config | {"names": [new.get(name, name) for name in case.config["names"]]}, files)


def build(twin, folder):
    """Compiles it into the folder, and returns its linker arguments."""
    config = twin.config

    def compiled(source):
        path = folder / (Path(source).stem + ".o")
        path.write_bytes(twin.object(source))
        return path.name

    def library(name):
        return _toolchain_file(twin.prefix, name[1:], tuple(config["cflags"])) if name.startswith("@") else name

    folder.mkdir(exist_ok=True)
    for archive, members in config.get("archives", {}).items():
        run(twin.prefix + "ar", "rcs", archive, *map(compiled, members), cwd=folder)
    arguments = ["-m", EMULATIONS.get(config["cpu"], "armelf"), *config["ldflags"]]
    if script := config["script"]:
        (folder / Path(script).name).write_text(twin.files[script])
        arguments += ["-T", Path(script).name]
    return [*arguments, *map(compiled, config["sources"]), *map(library, config.get("libs", []))]


def command(folder, *arguments):
    """Runs ldtool in this process, which saves most of the time."""
    out, errors = io.StringIO(), io.StringIO()
    try:
        with chdir(folder), redirect_stdout(out), redirect_stderr(errors):
            status = main.run([str(word) for word in arguments])
    finally:
        gc.enable()
    return CompletedProcess(arguments, status, out.getvalue(), errors.getvalue())


def board_of(case):
    return HERE / "common" / "boards" / f"{case.config['cpu']}.yaml"


def try_twin(case, which, folder, stages=BEFORE_BOOT):
    """Runs the stages, up to the first that fails."""
    twin, folder = case.twin(which), folder / which
    arguments = {
        "link": [*build(twin, folder), "-o", "fw.elf"],
        "objcopy": ["-O", "binary", *twin.config.get("objcopy", []), "fw.elf", "fw.bin"],
        "check": ["fw.elf"],
        "boot": [board_of(twin), "fw.bin", "--elf", "fw.elf", "--timeout", "3"],
    }
    results = {}
    for stage in stages:
        if stage == "boot":
            results[stage] = ldtool(stage, *arguments[stage], cwd=folder, check=False)
        else:
            results[stage] = command(folder, stage, *arguments[stage])
        if results[stage].returncode:
            break
    return results


def gnu_image(twin, folder):
    """The twin as the GNU tools build it, which no check has seen: the arguments of a `Session`."""
    run(twin.prefix + "ld", *build(twin, folder), "-o", "fw.elf", cwd=folder)
    run(twin.prefix + "objcopy", "-O", "binary", *twin.config.get("objcopy", []), "fw.elf", "fw.bin", cwd=folder)
    return {"board": board_of(twin), "image": folder / "fw.bin", "elf": folder / "fw.elf"}


def booted(image, timeout=60, **options):
    with Session(**image, **options) as session:
        return session.run(timeout=timeout)


def said(result):
    return "\n".join(finding.render() for finding in result.findings)


def names_the_cause(stage, result, names):
    lines = result.stderr.splitlines()
    if len(lines) > 60 or (stage == "boot" and result.returncode != 125):
        return False
    messages = ("\n".join(lines[first : first + 15]) for first in range(len(lines)))
    return any(all(any(word in text for word in name.split("|")) for name in names) for text in messages)


def assert_silent(results):
    for stage, result in results.items():
        assert (result.returncode, result.stderr) == (0, ""), f"{stage}: {result.stderr}"
    assert "boot" not in results or "PASS" in results["boot"].stdout
