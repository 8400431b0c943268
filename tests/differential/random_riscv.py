"""A seeded generator of relaxable RISC-V programs, with many distances near the limits of the short forms."""

import random

from tests.tools import RISCV, run

_REGISTERS = ["a0", "a5", "t0", "s1", "sp", "ra"]
_STRINGS = ["", "ring", "string", "error", "no error"]
_FILES = 3


class _Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.bits = self.pick(32, 32, 64)
        self.origin = self.pick(0, 0x400, 0x10000, 0x1E000, 0x2000_0000, 0x8000_0000)
        self.has_script = self.chance(0.8)
        self.has_lui = self.bits == 32 or self.origin < 0x8000_0000 or not self.has_script
        self.is_large = self.chance(0.15)
        self.has_got = self.chance(0.2)
        self.labels = 0

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def name(self, kind, count):
        """Those that end in 0 are local, and each file has its own."""
        number = self.random.randrange(count)
        return f"{kind}_{self.random.randrange(_FILES) if number else 'local'}_{number}"

    def datum(self):
        if self.chance(0.25):
            return self.pick(self.name("function", 6), "absent", "constant", "alias", "data_end", ".Lstring", ".Lpool")
        return self.name("variable", 6) + self.pick("", "", "", "+4", "+60", "-4", "+1000")

    def uses(self, low, register):
        forms = [f"addi a1, {register}, {low}", f"lw a1, {low}({register})", f"sb a1, {low}({register})"]
        return self.random.sample(forms, self.pick(1, 1, 2))

    def call(self):
        callee = self.pick(*[self.name("function", 6)] * 8, "absent", "alias", *["constant"] * self.has_lui)
        return [self.pick(f"call {callee}", f"call {callee}", f"tail {callee}", f"call t0, {callee}")]

    def absolute_load(self):
        datum, register = self.datum(), self.pick(*_REGISTERS)
        return [f"lui {register}, %hi({datum})", *self.uses(f"%lo({datum})", register)] if self.has_lui else []

    def relative_load(self):
        self.labels += 1
        label, register = f".Lhigh{self.labels}", self.pick(*_REGISTERS)
        high = [f"{label}: auipc {register}, %pcrel_hi({self.datum()})"]
        low = self.uses(f"%pcrel_lo({label})", register)
        return low + high if self.chance(0.1) else high + self.call() * self.chance(0.2) + low

    def thread_load(self):
        name = self.name("thread", 3)
        start = [f"lui a5, %tprel_hi({name})", f"add a5, a5, tp, %tprel_add({name})"]
        return start + self.uses(f"%tprel_lo({name})", "a5")

    def got_load(self):
        forms = [f"la a0, {self.name('variable', 6)}", "la a0, absent"]
        forms += [f"la.tls.{self.pick('ie', 'gd')} a0, thread_{self.random.randrange(_FILES)}_1"]
        return [".option push", ".option pic", self.pick(*forms), ".option pop"] * self.has_got

    def padding(self):
        return [self.pick(f".p2align {self.pick(2, 2, 3, 4, 6)}", "nop", f".skip {4 * self.random.randrange(120)}")]

    def loop(self):
        return ["1:", *self.call(), self.pick("beqz a0, 1b", "blt a0, a1, 1b", "j 1b"), ".cfi_adjust_cfa_offset 16"]

    def unrelaxed(self):
        return [".option push", ".option norelax", *self.pick(self.call, self.relative_load)(), ".option pop"]

    def define(self, kind, file, number, type, body):
        name = f"{kind}_{file if number else 'local'}_{number}"
        binding = [f"{self.pick('.globl', '.globl', '.weak')} {name}"] * bool(number)
        typed = [f".type {name}, @{type}"] * self.chance(0.85)
        return [*binding, *typed, f"{name}:", *body, f".size {name}, . - {name}"]

    def function(self, file, number):
        parts = [self.call, self.absolute_load, self.relative_load] * 3
        parts += [self.thread_load, self.got_load, self.padding, self.loop, self.unrelaxed]
        body = [line for _ in range(self.random.randint(1, 14)) for line in self.pick(*parts)()]
        section = self.pick(".text", ".text", f".text.f{number}", ".fast")
        lines = [f'.section {section},"ax"', *[f".p2align {self.pick(2, 3)}"] * self.chance(0.2)]
        lines += self.define("function", file, number, "function", [".cfi_startproc", *body, "ret", ".cfi_endproc"])
        if self.is_large and (file, number) == (1, 2):
            lines.append(f".skip {(1 << 20) - 4 * self.random.randrange(1200)}")
        return lines

    def variable(self, file, number):
        section = self.pick('.data,"aw"', '.sdata,"aw"', '.sbss,"aw",@nobits', '.bss,"aw",@nobits', '.rodata,"a"')
        size = self.pick(1, 4, 8, 64, self.random.randrange(1, 1200))
        lines = [f".section {section}", f".p2align {self.pick(0, 2, 2, 3, 5)}"]
        return lines + self.define("variable", file, number, "object", [f".skip {size}"])

    def source(self, file):
        lines = [".weak absent", self.pick(".cfi_sections .eh_frame", ".cfi_sections .debug_frame")]
        lines += [".globl _start", "_start: nop"] * (file == 0)
        for number in range(6):
            lines += self.function(file, number) + self.variable(file, number)
        for number in range(3):
            lines.append(self.pick('.section .tdata,"awT"', '.section .tbss,"awT",@nobits'))
            lines += self.define("thread", file, number, "object", [f".skip {self.pick(4, 8, 700, 1020)}"])
        lines += ['.section .rodata.str1.1,"aMS",@progbits,1', f'.string "{self.pick(*_STRINGS)}"']
        lines += [f'.Lstring: .string "{self.pick(*_STRINGS)}"', '.section .srodata.cst4,"aM",@progbits,4']
        lines += [f".Lpool: .word {self.pick(1, 2)}", ".section .rodata", ".p2align 2"]
        return "\n".join([*lines, f".word function_{file}_1 - function_local_0, {self.name('function', 6)}", ""])

    def script(self):
        gp = f"__global_pointer$ = . + {self.pick(0x800, 0x800, 0x7F0, 0)};"
        places = ["", "", "", ""]
        if self.chance(0.9):
            places[self.random.randrange(4)] = gp
        memory = f"MEMORY {{ ROM : o = {self.origin:#x}, l = 2M  RAM : o = {self.origin + 0x20_0000:#x}, l = 2M }}"
        memory, rom, copied, zeroed = self.pick((memory, "> ROM", "> RAM AT> ROM", "> RAM"), [""] * 4)
        ram = self.pick("", "", ". = ALIGN(0x1000);", f". = {self.origin + 0x20_0000:#x};")
        return f"""{memory} SECTIONS {{
            . = {self.origin:#x} {self.pick("", "", "+ SIZEOF_HEADERS")};
            .text : {{ *(.text) {self.pick("", ". = ALIGN(16);")} *(.text.*) }} {rom}
            .rodata : {{ *(.rodata*) }} {rom}
            .eh_frame : {{ KEEP(*(.eh_frame)) }} {rom}
            {ram}
            .fast : {self.pick("", "", "ALIGN(256)", "SUBALIGN(64)")} {{ *(.fast) }} {copied}
            .data : {{ {places[0]} *(.data) {places[1]} *(.srodata*) *(.sdata) data_end = .; }} {copied}
            {places[2]}
            .tdata : {{ *(.tdata) }} {copied}
            .tbss : {{ *(.tbss) }} {zeroed}
            .bss : {{ {places[3]} *(.sbss) *(.bss) }} {zeroed}
        }}"""

    def options(self):
        words = [f"-melf{self.bits}lriscv", f"--defsym=alias={self.name('function', 6).replace('local_0', '0_1')}"]
        words.append(f"--defsym=constant={self.pick(0, 0x7FE, 0x800, 0x1F7FC, 0x1E7FC, 0x4000_0000):#x}")
        words += ["-T", "script.lds"] if self.has_script else ["--defsym=data_end=_edata"]
        words += ["--wrap=function_1_1", "--defsym=__wrap_function_1_1=function_2_2"] * self.chance(0.1)
        return words + [option for option in ("--no-relax", "--gc-sections", "--emit-relocs") if self.chance(0.1)]


def random_link(seed, folder):
    """Writes the inputs, and returns the linker's arguments."""
    generator = _Generator(seed)
    for file in range(_FILES):
        (folder / f"{file}.s").write_text(generator.source(file))
        isa = f"-march=rv{generator.bits}{generator.pick('imac', 'imac', 'ima')}"
        run(RISCV + "as", isa, "-g", f"{file}.s", "-o", f"{file}.o", cwd=folder)
    (folder / "script.lds").write_text(generator.script())
    return [*generator.options(), *(f"{file}.o" for file in range(_FILES))]
