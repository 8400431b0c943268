"""Every command that the manual shows is run, in a small project that has the files it names."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from ldtool.cli.main import COMMANDS
from tests.tools import ARM, LDTOOL, ROOT, ldtool, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = ROOT / "examples"
COMMAND = re.compile(
    rf"^ *(?:\$ )?((?:ldtool (?:{'|'.join(COMMANDS)}) |arm-none-eabi-gcc |clang --|gdb-multi).*)$", re.M
)
SHOWN = [(page.stem, command) for page in PAGES for command in COMMAND.findall(page.read_text())]
COMPILE = "-mcpu=cortex-m3 -mthumb -O1 -g -ffreestanding"
# What "..." stands for, by the command's first word.
LEFT_OUT = {
    "ldtool": "-T board.lds start.o main.o",
    "arm-none-eabi-gcc": f"{COMPILE} -nostdlib -T board.lds start.o main.o",
    "clang": f"--target=arm-none-eabi {COMPILE} -nostdlib -T board.lds start.o main.o",
}


def environment():
    return os.environ | {"PATH": f"{Path(LDTOOL).parent}{os.pathsep}{os.environ['PATH']}"}


def from_example(name, folder):
    shutil.copytree(EXAMPLES / name, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    shutil.copy(EXAMPLES / "common/sections.lds", folder)
    run("make", "-C", EXAMPLES / name, f"BUILD={folder}", env=environment())


def plain_project(folder, flash):
    """The first example, with a boot loader to go before it and room for a checksum."""
    hello = {path.name: path.read_text() for path in (EXAMPLES / "hello").iterdir() if path.suffix not in ("", ".o")}
    hello["main.c"] = hello["main.c"].replace("from ROM!", "from ROM! The self-test passed.")
    hello["board.lds"] = hello["board.lds"].replace("  .bss", "  .crc : { image_crc = .; LONG(0) } > FLASH\n  .bss")
    for name, text in hello.items():
        (folder / name).write_text(text.replace("0x00000000", flash))
    run(ARM + "gcc", *COMPILE.split(), "-c", "start.c", "main.c", cwd=folder)
    ldtool("link", "-T", "board.lds", "start.o", "main.o", "-o", "app.elf", cwd=folder)
    (folder / "build").mkdir()
    for name in ("old.elf", "new.elf", "gnu.elf", "test.elf", "build/test_a.elf", "build/test_b.elf"):
        shutil.copy(folder / "app.elf", folder / name)
    for name in ("boot.bin", "font.dat"):
        (folder / name).write_bytes(bytes(range(64)))
    for conversion in ("-O binary app.elf", "-O ihex app.elf", "-I binary -O ihex boot.bin"):
        ldtool("objcopy", *conversion.split(), cwd=folder)


def test_the_pattern_finds_the_commands():
    assert len(SHOWN) > 25


@pytest.mark.parametrize(("page", "command"), [pair for pair in SHOWN if "3333" not in pair[1]])
def test_command(tmp_path, page, command):
    if "overlay" in command:
        from_example("overlays", tmp_path)
    elif page == "banks":
        from_example("banks", tmp_path)
    else:
        plain_project(tmp_path, "0x00000000" if "mps2" in command else "0x08000000")
    if page == "checksums":  # its program is one object
        ldtool("link", "-r", "start.o", "main.o", "-o", "both.o", cwd=tmp_path)
        (tmp_path / "both.o").replace(tmp_path / "main.o")
    command = command.replace("...", LEFT_OUT.get(command.split()[0], "")).replace("clang ", "clang-22 ")
    result = run("sh", "-c", command, cwd=tmp_path, env=environment())
    assert "error" not in result.stderr


def test_gdb_commands(tmp_path):
    plain_project(tmp_path, "0x08000000")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    serve, attach = (command.replace("3333", port) for _, command in SHOWN if "3333" in command)
    with subprocess.Popen(
        f"exec {serve}", shell=True, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE
    ) as board:
        try:
            session = run("sh", "-c", f"{attach} -batch -ex 'break main' -ex continue -ex continue", cwd=tmp_path)
            assert "Breakpoint 1, main" in session.stdout
            assert b"self-test passed" in board.communicate(timeout=30)[0]
        finally:
            board.kill()


def test_python_examples(tmp_path, monkeypatch):
    plain_project(tmp_path, "0x00000000")
    objects = [tmp_path / "cortex_m_start.o", tmp_path / "thermostat.o"]
    run("make", "-C", EXAMPLES / "testing", f"BUILD={tmp_path}", *objects)
    ldtool("link", "-L", EXAMPLES / "common", "-T", "stm32f103.lds", *objects, "-o", "thermostat.elf", cwd=tmp_path)
    ldtool("objcopy", "-O", "ihex", "thermostat.elf", cwd=tmp_path)
    first, device = re.findall(r"```python\n(.*?)```", (ROOT / "docs/testing.md").read_text(), re.S)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(first, names)
    with names["Session"]("stm32f103", "thermostat.hex") as board:
        exec(device, {"board": board})
        assert "ready" in board.run(expect="ready\n", run_for=1).output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
