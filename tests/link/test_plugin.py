import os
import shlex
import shutil
from pathlib import Path

import pytest

from ldtool.diagnostics import LdtoolError
from ldtool.link.plugin import Plugin, PluginSymbol, Resolution
from tests.tools import ARM, run

CPU = ["-mcpu=cortex-m3", "-mthumb"]
SOURCES = {
    "main": """
        int helper(int); __attribute__((weak)) int maybe(void); int shared[3];
        __attribute__((weak, visibility("hidden"))) int fallback(void) { return 1; }
        int start(int x) { return helper(x) + maybe() + shared[1]; }""",
    "helper": "int helper(int x) { return x * 3; }",
    "unused": "int unused(void) { return 7; }",
}


@pytest.fixture(params=["gcc", "clang"])
def toolchain(request, tmp_path, monkeypatch):
    """Compiles the sources, and sets the environment as the compiler does for its linker."""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.chdir(tmp_path)
    if request.param == "gcc":
        compiler = [ARM + "gcc"]
        path, wrapper = (
            run(*compiler, f"-print-{what}").stdout.strip()
            for what in ("file-name=liblto_plugin.so", "prog-name=lto-wrapper")
        )
        options = [wrapper, f"-fresolution={tmp_path}/resolutions", "-pass-through=-lgcc"]
        monkeypatch.setenv("COLLECT_GCC", ARM + "gcc")
        monkeypatch.setenv("COLLECT_GCC_OPTIONS", " ".join(f"'{flag}'" for flag in [*CPU, "-O2", "-flto"]))
    else:
        compiler = ["clang-22", "--target=arm-none-eabi", "-fno-unwind-tables"]
        path = str(Path(shutil.which("clang-22")).resolve().parent.parent / "lib/LLVMgold.so")
        options = ["mcpu=cortex-m3", "O2"]
    for name, source in SOURCES.items():
        run(*compiler, *CPU, "-O2", "-flto", "-fcommon", "-c", "-xc", "-", "-o", f"{name}.o", input=source)
    return path, options


def claim(plugin, name):
    return plugin.claim(name, 0, os.path.getsize(name))


def resolve(claimed):
    special = {"start": Resolution.PREVAILING_DEF, "maybe": Resolution.UNDEF}
    usual = {"undefined": Resolution.RESOLVED_IR}
    return [special.get(s.name) or usual.get(s.kind, Resolution.PREVAILING_DEF_IRONLY) for s in claimed.symbols]


def test_symbols_are_described(toolchain):
    plugin = Plugin(*toolchain, "a.out", "executable", [])
    symbols = {symbol.name: symbol for symbol in claim(plugin, "main.o").symbols}
    plugin.close()
    assert {name: symbol.kind for name, symbol in symbols.items()} == {
        "start": "defined",
        "fallback": "weak defined",
        "helper": "undefined",
        "maybe": "weak undefined",
        "shared": "common",
    }
    assert symbols["fallback"].visibility == 2
    assert symbols["shared"] == PluginSymbol("shared", "common", 0, 0 if "LLVM" in toolchain[0] else 12, "")


def test_an_ordinary_object_is_not_claimed(toolchain):
    run(ARM + "as", "-o", "plain.o", input="nop\n")
    plugin = Plugin(*toolchain, "a.out", "executable", [])
    assert claim(plugin, "plain.o") is None
    plugin.close()


def test_the_code_is_what_gnu_ld_gets(toolchain):
    path, options = toolchain
    run(ARM + "ar", "rcS", "libhelper.a", "unused.o", "helper.o")
    member = Path("helper.o").read_bytes()
    plugin = Plugin(path, options, "a.out", "executable", [])
    claims = [
        claim(plugin, "main.o"),
        plugin.claim("libhelper.a", Path("libhelper.a").read_bytes().index(member), len(member)),
    ]
    assert claim(plugin, "unused.o")
    compiled = plugin.compile({claimed: resolve(claimed) for claimed in claims})
    assert [kind for kind, _ in compiled.files] == ["file"]
    run(ARM + "ld", "-estart", compiled.files[0][1], "-o", "ours")
    plugin.close()
    assert (plugin.findings, os.listdir("temporary")) == ([], [])

    plugin_options = [f"-plugin-opt={option}" for option in options]
    run(ARM + "ld", "-estart", "-plugin", path, *plugin_options, "main.o", "helper.o", "-o", "theirs")
    for name in "ours", "theirs":
        run(ARM + "objcopy", "-Obinary", name, f"{name}.bin")
    assert Path("ours.bin").read_bytes() == Path("theirs.bin").read_bytes() != b""


@pytest.mark.parametrize("toolchain", ["gcc"], indirect=True)
def test_a_fatal_message_is_an_error_and_leaves_nothing_behind(toolchain, monkeypatch):
    monkeypatch.setenv("COLLECT_GCC_OPTIONS", shlex.quote("-mcpu=no such core"))
    plugin = Plugin(*toolchain, "a.out", "executable", [])
    claimed = claim(plugin, "helper.o")
    with pytest.raises(LdtoolError, match=r"could not compile the program\n  lto-wrapper failed"):
        plugin.compile({claimed: resolve(claimed)})
    plugin.close()
    assert os.listdir("temporary") == []


@pytest.mark.parametrize("toolchain", ["clang"], indirect=True)
def test_a_message_has_its_arguments(toolchain):
    Path("cut.o").write_bytes(Path("main.o").read_bytes()[:200])
    plugin = Plugin(*toolchain, "a.out", "executable", [])
    with pytest.raises(
        LdtoolError, match=r"could not read cut.o\n  LLVM gold plugin has failed to create LTO module: \w"
    ):
        claim(plugin, "cut.o")


def test_a_missing_input_is_an_error(toolchain):
    with pytest.raises(LdtoolError, match=r"could not read gone\.o"):
        Plugin(*toolchain, "a.out", "executable", []).claim("gone.o", 0, 10)


def test_a_file_that_is_no_plugin_is_an_error(tmp_path):
    (tmp_path / "text.so").write_text("text")
    for name in "text.so", "missing.so":
        with pytest.raises(LdtoolError, match=f"{name} could not be loaded"):
            Plugin(str(tmp_path / name), [], "a.out", "executable", [])
