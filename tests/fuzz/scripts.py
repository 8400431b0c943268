"""Linker scripts that parse, but that say odd things."""

from tests.fuzz.mutations import EDGES

_SECTIONS = [".text", ".data", ".bss", ".x", ".tdata", ".got", ".eh_frame", ".ARM.exidx", ".debug_info", ".dynamic"]
_SYMBOLS = ["a", "b", "main", "data_start", "stack_top", "__global_pointer$", "Reset_Handler", "."]
_REGIONS = ["FLASH", "RAM"]
_PATTERNS = ["*", ".text*", ".vectors", ".data*", ".bss* COMMON", ".rodata*", ".debug*", ".eh_frame*", ".ARM.*"]
_PATTERNS += [".got*", ".dyn*", ".rel*", ".tdata", ".ctors", "SORT(.init_array*)", ".note*", ".riscv.*", ".*hash"]


def odd_script(choose):
    pick = choose.choice

    def maybe(make, chance=0.15):
        return make() if choose.random() < chance else ""

    def some(make, most):
        return " ".join(make() for _ in range(choose.randint(0, most)))

    def fill(*forms):
        """One of the forms, with each E, S, Y, R, P and H that stands alone in braces filled in."""
        form = pick(forms)
        while "{" in form:
            before, _, rest = form.partition("{")
            form = before + makers[rest[0]]() + rest[2:]
        return form

    def expression():
        if choose.random() < 0.6:
            return hex(pick([*EDGES[:13], *EDGES[:13], *EDGES]) % (1 << 64))
        return fill(
            *("({E} " + operator + " {E})" for operator in "+ - * / % << >> & | <".split()),  # noqa: SIM905
            *("{Y}", ".", ".", "-{E}", "~{E}", "({E} ? {E} : {E})", "ALIGN({E})", "ALIGN({E}, {E})", "ABSOLUTE({E})"),
            *("ADDR({S})", "LOADADDR({S})", "SIZEOF({S})", "ALIGNOF({S})", "ORIGIN({R})", "LENGTH({R})", "NEXT({E})"),
            *("DEFINED(a)", "LOG2CEIL({E})", "MAX({E}, {E})", "SIZEOF_HEADERS", "CONSTANT(MAXPAGESIZE)"),
            *("DATA_SEGMENT_ALIGN({E}, {E})", "DATA_SEGMENT_END({E})", "DATA_SEGMENT_RELRO_END({E}, {E})"),
        )

    makers = {"E": expression, "H": lambda: pick(["one", "two", "NONE"])}
    for letter, names in {"S": _SECTIONS, "Y": _SYMBOLS, "R": _REGIONS, "P": _PATTERNS}.items():
        makers[letter] = lambda names=names: pick(names)

    def assignment():
        return fill("{Y} = {E};", "{Y} = {E};", ". += {E};", "PROVIDE(a = {E});", "HIDDEN(b = {E});", ". = ALIGN({E});")

    def body():
        forms = ["*({P})"] * 8 + ["KEEP(*({P}))", "LONG({E})", "BYTE({E})", "QUAD({E})", "FILL({E})"]
        return "{ " + some(lambda: maybe(assignment, 0.2) or fill(*forms), 3) + " }"

    def clauses(*forms):
        return " ".join(maybe(lambda form=form: fill(form)) for form in forms)

    has_headers = choose.random() < 0.25

    def ending():
        return " ".join(
            [clauses("> {R}", "AT> {R}"), *[fill(":{H}", ":one", ":two :one")] * has_headers, clauses("={E},")]
        )

    def section():
        if choose.random() < 0.08:
            return f"OVERLAY {clauses('{E}')} : {clauses('AT({E})')} {{ .o1 {body()} .o2 {body()} }} {ending()}"
        if choose.random() < 0.1:
            return "/DISCARD/ : { " + fill("*({P})") + " }"
        kind = maybe(lambda: fill("(NOLOAD)", "(COPY)", "(READONLY)", "(TYPE = {E})"))
        head = f"{pick(_SECTIONS)} {clauses('({E})')} {kind}"
        return f"{head} : {clauses('AT({E})', 'ALIGN({E})', 'SUBALIGN({E})', 'ONLY_IF_RO')} {body()} {ending()}"

    def header(name):
        kind = fill("PT_LOAD", "PT_LOAD", "PT_PHDR", "PT_TLS", "PT_NOTE", "PT_DYNAMIC", "{E}")
        return f"{name} {kind} {clauses('FILEHDR', 'PHDRS', 'AT({E})', 'FLAGS({E})')};"

    regions = [
        f"{name} {pick(['', '(rx)', '(w!x)'])} : org = {maybe(expression) or at}, len = {maybe(expression) or '1M'}"
        for name, at in zip(_REGIONS, ("0", "0x20000000"), strict=True)
    ]
    provided = "a b data_load data_start data_end bss_start bss_end stack_top __global_pointer$"
    return "\n".join(
        [
            f"MEMORY {{ {' '.join(regions)} }}",
            f"PHDRS {{ {header('one')} {header('two')} }}" * has_headers,
            *(f"PROVIDE({name} = 0x100);" for name in provided.split()),
            f"SECTIONS {{ {some(lambda: maybe(assignment) or section(), 5)} }}",
            maybe(lambda: fill("INSERT AFTER {S}", "NOCROSSREFS({S} {S})", "a = {E};", "ENTRY(a)")),
        ]
    )
