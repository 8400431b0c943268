"""GNU ld's own test cases, read from Debian's binutils-source package, as inputs for both linkers.

A case is a .d file that names assembly sources and options. Only those are used, not the output that it expects.
"""

import re
from pathlib import Path

from tests.differential.same import differences
from tests.tools import run

_TARBALL = "/usr/src/binutils/binutils-2.40.tar.xz"
_DYNAMIC = re.compile(r"(^| )(-shared|--shared|-Bdynamic|--export-dynamic|-E)( |$)|\.so\b|tmpdir/")
_UNUSED_SETS = re.compile(r"fuzz|crash|cve|corrupt", re.I)


def unpack(folder):
    """Returns the folder that holds ld-arm, ld-elf and the rest."""
    run("tar", "xf", _TARBALL, "-C", folder, "--strip-components=2", "binutils-2.40/ld/testsuite", timeout=300)
    return Path(folder, "testsuite")


def _settings(case):
    settings = {}
    for key, value in re.findall(r"^#\s*(\w+):\s*(.*?)\s*$", case.read_text(errors="replace"), re.M):
        settings.setdefault(key, []).append(value)
    return settings


def _words(texts, case):
    text = " ".join(texts).replace("$srcdir/$subdir", str(case.parent)).replace("$srcdir", str(case.parent.parent))
    text = text.replace("[riscv_choose_ilp32_emul]", "elf32lriscv").replace("[riscv_choose_lp64_emul]", "elf64lriscv")
    # The rest of the suite's Tcl only supplies options for other targets.
    return re.sub(r"\[[^\]]*\]|\$\{?[A-Za-z_]+\}?|[\"']", "", text).split()


def cases(suite, *folders):
    """The static links."""
    found = [case for folder in folders for case in sorted((suite / folder).glob("*.d"))]
    return [
        case
        for case in found
        if "ld" in (settings := _settings(case))
        and not _DYNAMIC.search(" ".join(settings["ld"] + settings.get("ld_after_inputfiles", [])))
        and not _UNUSED_SETS.search(case.name + " ".join(settings.get("name", [])))
    ]


def try_case(prefix, case, scratch):
    """How the two linkers differ on a case, or None if this target's GNU tools cannot build it."""
    settings = _settings(case)
    scratch = Path(scratch, case.parent.name, case.stem)
    scratch.mkdir(parents=True)
    objects = []
    for number, source in enumerate(settings.get("source", [case.stem + ".s"])):
        name, *flags = _words([source], case)
        objects.append(f"{Path(name).stem}{'' if number == 0 else number}.o")
        options = [*_words(settings.get("as", []), case), *flags, "-I", case.parent]
        if run(prefix + "as", *options, case.parent / name, "-o", objects[-1], cwd=scratch, check=False).returncode:
            return None
    after = _words(settings.get("ld_after_inputfiles", []), case)
    arguments = ["-L", case.parent, *_words(settings["ld"], case), *objects, *after]
    is_error_case = "error" in settings or "error_output" in settings
    if not is_error_case and run(prefix + "ld", *arguments, "-o", "probe", cwd=scratch, check=False).returncode:
        return None
    return differences(prefix, arguments, scratch)
