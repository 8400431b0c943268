"""A second generator, for what `random_links` leaves out: PHDRS, OVERLAY, INSERT, forward references, addresses that
refer to their own section, archives, COMDAT groups, the default script, and the options that reshape a link."""

from tests.differential.random_links import Generator
from tests.tools import ARM, run

_OPTIONS = [
    *("--gc-sections", "--gc-sections", "--emit-relocs", "--build-id", "--eh-frame-hdr", "-s", "-S", "-x", "--unique"),
    *("-z max-page-size=4", "-z max-page-size=0x10000", "-z separate-code", "--no-merge-exidx-entries", "--use-blx"),
    *("-Ttext=0x40000", "-Tdata=0x20080000", "--section-start=.bss=0x20090000", "--defsym=given=function_1+2"),
    *("--wrap=function_3 --defsym=__wrap_function_3=function_2", "-u variable_2", "-e function_5", "-N"),
    *("--stub-group-size=32", "--no-check-sections", "--sort-common=ascending", "-pie --no-dynamic-linker", "-r"),
]


class _ProjectGenerator(Generator):
    def extras(self, number):
        """COMDAT functions with unwind records, weak definitions, constructors and a section with bounds."""
        text = ""
        for name in self.random.sample(["inline_a", "inline_b", "inline_c"], 2):
            text += f'.section .text.{name},"axG",%progbits,{name},comdat\n.thumb\n.weak {name}\n.thumb_func\n{name}:\n'
            text += f".cfi_startproc\nmovs r0, #{number}\n.cfi_def_cfa_offset 8\nbx lr\n.cfi_endproc\n"
            text += f"{self.section('data')}.word {name}\n"
        text += f'.section .init_array{self.pick("", ".00101", ".65535")},"aw"\n.word {self.pick(*self.functions)}\n'
        text += f'.section commands,"{self.pick("a", "a", "aw")}"\n.word {number}\n.weak maybe\n.word maybe\n'
        return text + f".text\n.word {self.pick('__start_commands, __stop_commands', 0)}\n"

    def placed(self, kind, last):
        name = f".{kind}"
        address = self.pick("", "", "", ".", f"ADDR({last}) + SIZEOF({last}) + 0x40", "ALIGN(0x1000)", "later_address")
        load = self.pick(
            "", "", "", f"AT(ADDR({name}) + 0x1000000)", f"AT(ALIGN(LOADADDR({last}) + SIZEOF({last}), 8))"
        )
        load = load or self.pick("", "", "", "AT(later_load)")
        before = self.pick("", f"start_{kind} = .;", f"PROVIDE_HIDDEN(start_{kind} = ABSOLUTE(.));", ". = ALIGN(8);")
        after = self.pick("", f"end_{kind} = .;", ". = MAX(., 0x20);", f"size_{kind} = . - ADDR({name});")
        after += self.pick("", "", "LONG(later_size)", f"LONG(SIZEOF({name}))") * (kind in ("text", "rodata", "data"))
        rule = self.pick(self.rule(kind), f"*(.{kind}*)", f"*libx.a:(.{kind}*) :*(.{kind}*)", f"*:o2.o(.{kind}*)")
        return f"{name} {address} : {load} {{ {before} {rule} {after} }}"

    def script(self):
        has_headers = self.chance(0.4)
        text = "ENTRY(function_0)\n" + "PHDRS { code PT_LOAD; data PT_LOAD; local PT_TLS; }\n" * has_headers
        text += "SECTIONS {\n. = " + self.pick("0x8000", "0x8000 + SIZEOF_HEADERS", "0") + ";\n"
        text += f".text : {{ *(.text*) {self.pick('', 'KEEP(*(SORT_BY_INIT_PRIORITY(.init_array*)))')} }}"
        text += " :code" * has_headers + "\n"
        last = ".text"
        for kind in [kind for kind in self.kinds[1:] if self.chance(0.8) and kind not in ("tbss", "note")]:
            segment = ":data :local" if kind == "tdata" else self.pick("", ":data", ":data", ":NONE")
            text += f"{self.placed(kind, last)} {segment * has_headers}\nload_{kind} = LOADADDR(.{kind});\n"
            text += self.pick("", "", ". = ALIGN(0x2000);\n", ". += 0x100000;\n", self.assignment() + "\n")
            last = f".{kind}"
            self.outputs.append(last)
        if self.chance(0.3):
            text += f"OVERLAY {self.pick('', '0x3000000')} : {self.pick('', 'AT(0x4000000)')} "
            text += "{ .one { o0.o(.fast* .table*) } .two { *(.fast* .table*) two = .; } }\nafter = .;\n"
        text += self.pick("", ".eh_frame : { KEEP(*(.eh_frame)) }\n", "/DISCARD/ : { *(.eh_frame .ARM.ex*) }\n")
        text += "later_address = 0x2000000 + SIZEOF(.text); later_load = LOADADDR(.text) + 0x5000000;\n"
        return text + f"later_size = SIZEOF({last}); _end = .; }}\n"


def write_random_project(seed, folder):
    """Returns the linker's arguments."""
    generator = _ProjectGenerator(seed)
    cpu = generator.pick("cortex-m3", "arm7tdmi", "cortex-a9")
    for number in range(4):
        source = generator.source(number, 4, is_thumb_only=cpu == "cortex-m3") + generator.extras(number)
        run(ARM + "as", f"-mcpu={cpu}", "-o", f"o{number}.o", input=source, cwd=folder)
    run(ARM + "ar", "rcs", "libx.a", "o3.o", "o2.o", cwd=folder)
    scripts = [generator.script(), generator.script(), "", "SECTIONS { .table : { *(.table*) } } INSERT AFTER .rodata;"]
    script = generator.pick(*scripts)
    (folder / "link.lds").write_text(script)
    options = " ".join(generator.random.sample(_OPTIONS, generator.pick(0, 1, 2, 3))).split()
    inputs = ["o0.o", "o1.o", *generator.pick(["libx.a"], ["-L.", "-lx"], ["--whole-archive", "libx.a"])]
    script_option = ["-T", "link.lds"] * bool(script)
    return generator.pick([*options, *script_option, *inputs], [*script_option, *inputs, *options])
