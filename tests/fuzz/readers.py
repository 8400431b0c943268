"""For each reader, a function that writes one damaged input and returns the command lines that read it."""

import shlex
import socket
from pathlib import Path

from ldtool.cli.objcopy_options import OPTIONS as OBJCOPY_OPTIONS
from ldtool.elf.file import ElfFile
from ldtool.link.option_table import OPTIONS as LINK_OPTIONS
from ldtool.script.scanner import KEYWORDS
from tests.fuzz import mutations
from tests.fuzz.mutations import damage_bytes, damage_elf, damage_text, edge
from tests.fuzz.samples import EXAMPLES, IMAGES, MACHINES, OVERLAY_OBJECTS, objects_of
from tests.fuzz.scripts import odd_script
from tests.tools import ROOT

_LINK_MODES = [
    "--gc-sections",
    "-r",
    "-Map out.map --cref",
    "-q",
    "-pie --no-dynamic-linker",
    "--eh-frame-hdr",
    "--map=out.html",
]
_LINK_MODES += ["--build-id", "--compress-debug-sections=zlib", "--noinhibit-exec", "--why-live main", "-S"]
_LINK_MODES += ["--print-memory-usage", "--map=out.txt", "--sort-common"]
_BRIEFLY = "--run-for 200us --timeout 2"
_YAML = ["[]", "{}", "null", "true", "&a", "*a", "!!binary", "!!set", "<<", "2001-02-30", "1:2:3", "31..0", "? ", "|"]
_YAML += ["mirror", "nand", "rom", "bad.yaml", "extends", "remove", "start", "fill", "irq", "0Hz", "rv64gc", "arm7tdmi"]


def _write(path, data):
    Path(path).write_bytes(data)


def _read(path):
    return Path(path).read_bytes()


def _link(choose, words):
    modes = choose.sample(_LINK_MODES, choose.choice([0, 1, 2, 3]))
    return f"link {words} {' '.join(modes)} -o out.elf"


def objects(choose):
    machine = choose.choice(list(MACHINES))
    names, layout = objects_of(machine), f"-T {machine}.lds"
    if choose.random() < 0.1:
        names, layout = OVERLAY_OBJECTS, "-T overlays.lds --overlays plan.ovl"
    elif choose.random() < 0.15:
        layout = f"--board {MACHINES[machine][3]} -e Reset_Handler --unresolved-symbols=ignore-all"
    victim = choose.choice([*names.split(), names.split()[1]])
    _write("bad.o", damage_elf(_read(victim), choose))
    layout = layout.replace("plan.ovl", "bad.ovl")
    _write("bad.ovl", _read("plan.ovl").replace(victim.encode(), b"bad.o"))
    names = names.replace(victim, choose.choice(["bad.o"] * 9 + [f"{victim} bad.o -z muldefs"]))
    if choose.random() < 0.1:  # an error's message reads the debug information
        names = names.replace(f"{machine}-library.o", choose.choice(["", "bad.o"]))
    edit = choose.choice(["--strip-unneeded", "-R .text.main", "-g", "--prefix-symbols x", "-O binary"])
    return [_link(choose, f"{layout} {names}"), *[f"objcopy {edit} bad.o out.o"] * (choose.random() < 0.2)]


def archives(choose):
    _write("bad.a", mutations.damage_archive(_read(choose.choice(["plain.a", "thin.a", "nested.a"])), choose))
    use = choose.choice(["bad.a", "--whole-archive bad.a", "-( bad.a -)", "-L. -l:bad.a"])
    return [_link(choose, f"-T m3.lds m3-start.o {use}")]


def debug_information(choose):
    """It is read only when there is something to explain: a fault, an undefined symbol or a second definition."""
    machine = choose.choice(["m3", "m33", "rv32"])
    name = choose.choice([f"{machine}-astray.elf", f"{machine}-extra.o"])
    elf = ElfFile.read(name)
    data, sections = bytearray(elf.data), [s.header for s in elf.sections() if s.name.startswith(".debug") and s.size]
    for header in choose.choices(sections, k=choose.randint(1, 3)):
        mutations.damage_contents(data, header, "4", choose)
    if name.endswith(".elf"):
        _write("bad.elf", data)
        return [f"boot {MACHINES[machine][3]} bad.elf {_BRIEFLY}", "check bad.elf"]
    _write("bad.o", data)
    _write("other.o", _read(name))
    return [f"link -T {machine}.lds {machine}-start.o bad.o {choose.choice(['', 'other.o', machine + '-library.o'])}"]


def _image_uses(path, sound):
    conversions = [f"objcopy {'-I binary' * path.endswith('.bin')} -O {name} {path} out.img" for name in IMAGES]
    return [*conversions, f"info {path}", f"diff {sound} {path}", f"merge {path} board.cfg@0x100 -o out.hex"]


def executables(choose):
    name = choose.choice([*MACHINES, *(f"{machine}-astray" for machine in MACHINES), "m3-overlays", "arm9-pie"])
    board = MACHINES[name.partition("-")[0]][3]
    _write("bad.elf", damage_elf(_read(f"{name}.elf"), choose))
    edits = ["-S", "-g", "--only-keep-debug", "--change-addresses 16", "-R .data", "--add-section .x=board.cfg"]
    edits += ["--gap-fill 1", "-O binary --split", "--update-section .data=board.cfg", "-O ihex --gap-fill 1"]
    uses = [
        choose.choice(_image_uses("bad.elf", f"{name}.elf")),
        f"objcopy {choose.choice(edits)} bad.elf out.img",
        f"map bad.elf {choose.choice(['', '--text', '--json', '--html'])} {choose.choice(['', '--board ' + board])}",
        f"check bad.elf {choose.choice(['', '--board ' + board])}",
        f"boot {board} bad.elf {_BRIEFLY} {choose.choice(['', '', '--trace', '--relocate 0x20001000'])}",
        f"diff {name}.elf bad.elf",
        f"link -R bad.elf {name.partition('-')[0]}-library.o -o out.elf",
    ]
    return choose.sample([*uses, *uses[3:5]], 3)


def mutated_scripts(choose):
    paths = [ROOT / "tests/script/everything.lds", *sorted(EXAMPLES.glob("*/*.lds")), *["m3.lds"] * 3]
    path = choose.choice(paths)
    sound = _read(path).replace(b"INCLUDE sections.lds", _read("sections.lds"))
    _write("bad.lds", damage_text(sound, choose, sorted(KEYWORDS)))
    return [_link(choose, f"{choose.choice(['-T', '-T', ''])} bad.lds {objects_of('m3')}")]


def generated_scripts(choose):
    _write("bad.lds", odd_script(choose).encode())
    return [_link(choose, f"-T bad.lds {objects_of(choose.choice(list(MACHINES)))}")]


def _odd_value(choose):
    number = choose.choice(["{:#x}", "{}"]).format(edge(choose))
    forms = [
        "",
        "main",
        ".text",
        "*",
        "[",
        ".",
        "é²",
        "\udcff",
        "-",
        "=",
        "%",
        "board.cfg",
        "m3.elf",
        "plain.a",
        "no/such",
    ]
    forms += ["binary", "ihex", "srec", "uf2", "verilog", "stm32f103", "9" * 5000, "x" * 5000, "@bad.rsp", "1/0"]
    value = choose.choice([number, choose.choice(forms)])
    key = choose.choice(["", "", ".text=", "a=", "max-page-size=", "common-page-size=", "stack-size=", ".data+", "*="])
    return choose.choice([key + value, value, "zeroed=crc32", f"zeroed=sha256:{number}..{value}", f"a=.text:{value}"])


def options(choose):
    """They are given in a response file. What they name as outputs must not be the samples."""
    if choose.random() < 0.6:
        rows = [(row[0].split(), row[1]) for group in LINK_OPTIONS.values() for row in group]
        layout = choose.choice(["-T m3.lds", "-T m3.lds", "-c board.cfg", "-T rv32.lds", ""])
        layout += " --unresolved-symbols=ignore-all" * (not layout.startswith("-T"))
        words = ["link", *layout.split(), *objects_of("rv32" if "rv32" in layout else "m3").split(), "-o", "out.elf"]
    else:
        rows = [(row.spellings, callable(row.meaning)) for group in OBJCOPY_OPTIONS.values() for row in group]
        words = ["objcopy", *choose.choice([[], ["-O", choose.choice(list(IMAGES))]])]
        words += [choose.choice(["m3.elf", "rv64.elf", "m3-extra.o", "app.hex"]), "out.img"]
    for spellings, takes_value in choose.sample(rows, choose.randint(1, 3)):
        spelling, value = choose.choice(spellings), _odd_value(choose)
        if {"-o", "-Map", "--map", "--dependency-file", "--dump-section"}.intersection(spellings):
            value = value.replace(".", "_")
        if "-plugin" not in spellings:
            joint = "=" * (len(spelling) > 2 and not spelling.endswith("="))
            words.append(spelling + joint + value if takes_value else spelling)
    text = shlex.join(words[1:]).encode("utf-8", "surrogateescape")
    _write("bad.rsp", text + choose.choice([b""] * 30 + [b' "', b" \\", b" ''", b"\0"]))
    return [f"{words[0]} @bad.rsp"]


def bank_files(choose):
    words = [", page = 0x100", ", at 0", ", keep", ".heap", ".tdata", '"a b"', '"*"', ".ARM.exidx", "ALIGN", "COMMON"]
    _write("bad.cfg", damage_text(_read("board.cfg").partition(b"\n")[2], choose, words))
    link = f"-c bad.cfg {objects_of('m3')} --unresolved-symbols=ignore-all {choose.choice(['', '--board stm32f407'])}"
    return [choose.choice(["script bad.cfg", _link(choose, link)])]


def overlay_plans(choose):
    words = ["INSERT", "DATA", "RAM", "*", ".text*", ".rodata*", ".vectors", ".data*", "*.o", "plain.a(*)", "\n    "]
    _write("bad.ovl", damage_text(_read("plan.ovl"), choose, words))
    return [_link(choose, f"-T overlays.lds {OVERLAY_OBJECTS} --overlays bad.ovl")]


def boards(choose):
    path = choose.choice(sorted([*ROOT.glob("boards/*.yaml"), *EXAMPLES.glob("*/*.yaml")]))
    _write("bad.yaml", damage_text(_read(path), choose, _YAML))
    machine = "rv32" if b"cpu: rv" in _read(path) else "m3"
    uses = [f"boot bad.yaml app.bin {_BRIEFLY}", "script --board bad.yaml", f"check {machine}.elf --board bad.yaml"]
    return ["boards bad.yaml", choose.choice([*uses, uses[0], f"map {machine}.elf --html --board bad.yaml"])]


def _images(name, damage):
    def case(choose):
        sound = IMAGES[name]
        path = sound.replace("app", "bad")
        _write(path, choose.choice([damage, damage, damage_bytes])(_read(sound), choose))
        return choose.sample([*_image_uses(path, sound), *[f"boot stm32f103 {path} {_BRIEFLY}"] * 2], 2)

    return case


def _packet(choose):
    address = choose.choice([0x08000000, 0x20000000, 0x40013800, 0xE000E010, 0xE000ED00, 0x80000000, 0x10000000])
    at, size = f"{choose.choice([address + choose.randrange(64), edge(choose)]):x}", f"{edge(choose):x}"
    data = choose.choice([b"\xff" * 8, choose.randbytes(8)])[: choose.choice([0, 1, 2, 4, 4, 8])]
    forms = [
        f"m{at},{size}",
        f"M{at},{len(data):x}:{data.hex()}",
        f"p{size}",
        f"P{choose.randrange(70):x}={data.hex()}",
    ]
    forms += [f"{change}{choose.randrange(6)},{at},{size}" for change in "ZZz"]
    forms += ["g", "G" + data.hex() * 17, "s", "s", "c", "?", f"qRcmd,{b'reset'.hex()}", "vCont;s:1"]
    body = choose.choice([*forms, f"qXfer:features:read:target.xml:{at},{size}"]).encode()
    body = damage_bytes(body, choose) if choose.random() < 0.15 else body
    packet = b"+$%s#%02x" % (body, sum(body) % 256)
    return damage_bytes(packet, choose) if choose.random() < 0.1 else packet


def gdb_packets(choose):
    """One conversation with a server of our own. The packets wait in the socket until it reads them."""
    from ldtool.api.boot import Session
    from ldtool.emulator.gdb import serve

    machine = choose.choice(list(MACHINES))
    _write("bad.packets", b"".join(_packet(choose) for _ in range(20)) + b"\3$k#6b")

    def converse():
        with socket.socket() as client, Session(MACHINES[machine][3], f"{machine}.elf") as session:

            def connect(finding):
                client.connect(("127.0.0.1", int(finding.message.rpartition(":")[2])))
                client.sendall(_read("bad.packets"))

            session.set_limits(expect=(), run_for=0.001, timeout=1)
            serve(session.runner, 0, connect)

    return [converse]


READERS = {
    **{case.__name__: case for case in (objects, archives, executables, mutated_scripts, generated_scripts, options)},
    **{case.__name__: case for case in (debug_information, bank_files, overlay_plans, boards, gdb_packets)},
    "ihex": _images("ihex", mutations.damage_records),
    "srec": _images("srec", mutations.damage_records),
    "verilog": _images("verilog", damage_text),
    "uf2": _images("uf2", mutations.damage_uf2),
    "binary": _images("binary", damage_bytes),
}
