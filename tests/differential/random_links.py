"""A seeded generator of small ARM links: objects with assorted sections, and a script of many features."""

import random

from tests.tools import ARM, run

_KINDS = {
    "text": '"ax",%progbits',
    "rodata": '"a",%progbits',
    "data": '"aw",%progbits',
    "bss": '"aw",%nobits',
    "fast": '"ax",%progbits',
    "table": '"a",%progbits',
    "shared": '"aw",%progbits',
    "noinit": '"aw",%nobits',
    "tdata": '"awT",%progbits',
    "tbss": '"awT",%nobits',
    "note": '"a",%note',
    "remark": '"",%progbits',
}
_WORDS = ["", "a", "ring", "string", "a string", "another string", "error", "no error", "%d\\n", "x = %d\\n"]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.functions = [f"function_{n}" for n in range(8)]
        self.variables = [f"variable_{n}" for n in range(6)]
        self.outputs = []
        self.symbols = []
        self.regions = []
        self.kinds = ["text", "rodata", "data", "bss", *self.random.sample(list(_KINDS)[4:], self.random.randint(0, 4))]

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def section(self, kind):
        name = f".{kind}" + self.pick("", "", f".{self.random.randrange(30)}", f".{self.pick(*'abcde')}")
        return f".section {name},{_KINDS[kind]}\n.balign {self.pick(1, 2, 4, 4, 4, 8, 16, 64)}\n"

    def source(self, number, count, is_thumb_only):
        text = ".syntax unified\n.comm common_1, 4, 4\n"
        if number == 0:
            text += ".text\n.global __aeabi_unwind_cpp_pr0\n__aeabi_unwind_cpp_pr0: .word 0\n"
        for name in self.functions[number::count]:
            state = "thumb" if is_thumb_only or self.chance(0.5) else "arm"
            text += self.section(self.pick("text", "text", "fast" if "fast" in self.kinds else "text"))
            body = "".join(
                f"{self.pick('bl', 'bl', 'bl')} {self.pick(*self.functions)}\n" for _ in range(self.pick(0, 1, 3))
            )
            used = self.pick(*self.variables, "common_1", f".Lstring{self.random.randrange(3)}")
            body += f"ldr r0, ={used}\nbx lr\n.ltorg\n"
            if self.chance(0.3):
                body = f".fnstart\n{self.pick('.cantunwind', '.save {r4, lr}', '.pad #8')}\n{body}.fnend\n"
            text += f".balign 4\n.{state}\n.global {name}\n.type {name}, %function\n{name}:\n{body}"
        for name in self.variables[number::count]:
            text += self.section(self.pick("data", "rodata"))
            text += f".{self.pick('global', 'weak')} {name}\n"
            text += f"{name}: .word {self.pick(*self.functions, *self.variables, 7)}\n"
        for kind in self.kinds:
            for _ in range(self.pick(0, 0, 1, 2)):
                size, value = (
                    self.pick(0, 1, 3, 4, 10, 32, 5000),
                    0 if "nobits" in _KINDS[kind] else self.random.randrange(256),
                )
                text += self.section(kind) + (".word 0, 0, 1\n" if kind == "note" else f".fill {size}, 1, {value}\n")
        align = self.pick(1, 4)
        text += f'.section .rodata.str1.{align},"aMS",%progbits,1\n'
        for index in range(self.pick(3, 6)):
            text += f'.balign {align}\n.Lstring{index}: .asciz "{self.pick(*_WORDS)}"\n'
        for index in self.random.sample(range(2, 12), 3):
            text += f".comm common_{index}, {self.pick(1, 4, 12)}, {self.pick(1, 4, 8)}\n"
        return text

    def expression(self, depth=0):
        leaves = [".", ".", hex(self.pick(0, 1, 4, 0x30, 0x1000)), f"ALIGN({self.pick(2, 4, 32)})"]
        leaves += [self.pick(*self.functions), *self.symbols[-3:]]
        leaves += [f"{self.pick('ADDR', 'LOADADDR', 'SIZEOF', 'ALIGNOF')}({name})" for name in self.outputs[-2:]]
        leaves += [f"{self.pick('ORIGIN', 'LENGTH')}({name})" for name in self.regions[:1]]
        if depth > 2 or self.chance(0.5):
            return self.pick(*leaves)
        a, b = self.expression(depth + 1), self.expression(depth + 1)
        return self.pick(
            f"({a} {self.pick('+', '+', '-', '-', '*', '&', '|', '<', '==', '&&')} {b})",
            f"({a} {self.pick('/', '%', '>>', '<<')} {self.pick(1, 3, 4)})",
            f"{self.pick('MAX', 'MIN')}({a}, {b})",
            f"{self.pick('ABSOLUTE', 'LOG2CEIL', '~', '-', '!')}({a})",
            f"ALIGN({a}, {self.pick(4, 16)})",
            f"(DEFINED(symbol_{self.random.randrange(9)}) ? {a} : {b})",
        )

    def assignment(self):
        name, value = f"symbol_{len(self.symbols)}", self.pick(".", self.expression(), self.expression())
        form = self.pick("{};", "{};", "{};", "PROVIDE({});", "HIDDEN({});")
        self.symbols.append(name)
        return form.format(f"{name} = {value}")

    def rule(self, kind):
        glob = self.pick(f".{kind}", f".{kind}*", f".{kind}*", f".{kind} .{kind}.*", f".{kind}.[a-c] .{kind}.?")
        if " " not in glob:
            glob = self.pick(
                *["{}"] * 4, "SORT({})", "SORT_BY_ALIGNMENT({})", "SORT({}) .other", "EXCLUDE_FILE(*1.o) {}"
            ).format(glob)
        return self.pick("{}", "{}", "KEEP({})").format(f"{self.pick(*['*'] * 6, 'o1.o', '*0.o')}({glob})")

    def output(self, kind):
        items = [self.rule(kind) for _ in range(self.pick(0, 1, 1, 1, 1, 2))]
        items += ["*(COMMON)"] * (kind == "bss" and self.chance(0.7))
        body = []
        for item in [*items, ""]:
            for _ in range(self.pick(0, 0, 1, 2)):
                what = self.pick("symbol", "symbol", "symbol", "dot", "dot", "data", "fill")
                if what == "symbol":
                    body.append(self.assignment())
                elif what == "dot":
                    body.append(self.pick(". = ALIGN(4);", ". = ALIGN(32);", ". += 6;", ". = .;", ". += 0;"))
                elif "nobits" not in _KINDS[kind] and kind != "note":
                    data = f"{self.pick('BYTE', 'SHORT', 'LONG', 'QUAD')}({self.expression()})"
                    body.append(data if what == "data" else f"FILL({self.pick('0xAB', '0x1234', '0x90 + 0')})")
            body.append(item)
        name = self.pick(f".{kind}", f".{kind}", f".{kind}", f".my_{kind}")
        base = 0x20000000 if "w" in _KINDS[kind][:5] or kind == "fast" else 0
        address = self.pick(*[""] * 8, "ALIGN(16)", hex(base + 0x10000 * (len(self.outputs) + 1)))
        section_type = self.pick(*[""] * 14, "(NOLOAD)", "(NOLOAD)", "(READONLY)", "(INFO)")
        head = self.pick(*[""] * 6, "ALIGN(8)", "ALIGN(64)", "SUBALIGN(4)", "ALIGN_WITH_INPUT")
        tail = f"> {'RAM' if base else 'ROM'}" if self.regions and self.chance(0.85) else ""
        if base and self.chance(0.6):
            if self.regions and self.chance(0.7):
                tail += " AT> ROM"
            else:
                last = self.outputs[-1] if self.outputs else None
                head = (
                    (
                        f"AT(LOADADDR({last}) + SIZEOF({last}))"
                        if last and self.chance(0.5)
                        else f"AT({0x100000 + 0x8000 * len(self.outputs)})"
                    )
                    + " "
                    + head
                )
        self.outputs.append(name)
        return (
            f"{name} {address} {section_type} : {head} {{ {' '.join(body)} }} {tail} {self.pick(*[''] * 5, '=0xFF')}\n"
        )

    def script(self):
        text = "ENTRY(function_0)\n"
        if self.chance(0.7):
            self.regions = ["ROM", "RAM"]
            text += f"MEMORY {{ ROM (rx) : ORIGIN = {self.pick(0, 0x100)}, LENGTH = 2M\n"
            text += " RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 1M }\n"
        text += "SECTIONS {\n"
        kinds = sorted(self.kinds, key=lambda kind: (kind[0:2] in ("td", "tb"), self.random.random() < 0.2))
        for kind in kinds:
            if self.chance(0.8):
                text += self.output(kind)
            if self.chance(0.4):
                text += self.pick(self.assignment, lambda: ". = ALIGN(0x100);", lambda: ". += 0x2000;")() + "\n"
        if self.chance(0.2):
            text += f"/DISCARD/ : {{ *({self.pick('.ARM.exidx*', '.remark*', '.table*')}) }}\n"
        return text + "}\n"


def write_random_link(seed, folder):
    """Returns the linker's arguments."""
    generator = Generator(seed)
    cpu = generator.pick("cortex-m0", "cortex-m3", "arm7tdmi", "arm926ej-s", "cortex-a9")
    count = generator.pick(2, 3)
    for number in range(count):
        source = generator.source(number, count, is_thumb_only=cpu.startswith("cortex-m"))
        run(ARM + "as", f"-mcpu={cpu}", "-o", f"o{number}.o", input=source, cwd=folder)
    (folder / "link.lds").write_text(generator.script())
    options = [
        "--gc-sections",
        "--sort-section=name",
        "--sort-section=alignment",
        "--sort-common",
        "-N",
        "-n",
        "--build-id",
        "--pic-veneer",
    ]
    chosen = [option for option in options if generator.chance(0.3 if option == "--gc-sections" else 0.08)]
    objects = [f"o{number}.o" for number in range(count)]
    return [*chosen, *generator.pick(["-T", "link.lds", *objects], [*objects, "-T", "link.lds"])]
