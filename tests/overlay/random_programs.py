"""Seeded programs whose functions call one another in every way, and random trees to put them in."""

MODULES, PER_MODULE = 7, 3

# The result, the parameters after the depth, and how h becomes the result.
_SIGNATURES = [
    ("unsigned", ["unsigned"], "h"),
    ("unsigned", ["unsigned"], "h"),
    ("unsigned", ["unsigned"] * 11, "h"),
    ("unsigned long long", ["unsigned long long", "unsigned", "unsigned long long"], "h * 0x100000001ull"),
    ("float", ["float"] * 17, "(float)(h & 0xFFF)"),
    ("double", ["double", "float", "unsigned", "double"], "(double)(h & 0xFFFFF)"),
    ("struct wide", ["struct wide", "unsigned"], "wide(h)"),
    ("unsigned", ["unsigned", "..."], "h"),
]

_PRELUDE = """
#include <setjmp.h>
#include <stdarg.h>
struct wide { unsigned part[5]; };
#define wide(h) ((struct wide){{h, h + 1, h + 2, h + 3, h ^ 5}})
#define MIX(value) (h = (h << 5) + h + (h >> 27) + (unsigned)(value))
typedef unsigned simple(int, unsigned);
extern simple *const constant_table[], *changing_table[];
extern const char *last_text;
extern jmp_buf *catcher;
unsigned through_root(simple *, int, unsigned);
"""


def _as_number(kind, value):
    return {"struct wide": f"{value}.part[4]", "unsigned long long": f"({value} >> 7)"}.get(kind, value)


def _as_kind(kind, position):
    value = f"(h + {position})"
    return {
        "struct wide": f"wide({value})",
        "float": f"(float)({value} & 255)",
        "double": f"(double)({value} & 4095)",
        "unsigned long long": f"{value} * 0x10001ull",
        "...": "h, 1u, 2u, 3u, 4u, 5u, 6u, 7u, h + 9",
    }.get(kind, value)


class _Writer:
    def __init__(self, random):
        self.random = random
        self.signatures = [_SIGNATURES[0], *(random.choice(_SIGNATURES) for _ in range(MODULES * PER_MODULE - 1))]
        self.simple = [number for number, signature in enumerate(self.signatures) if signature == _SIGNATURES[0]]

    def head(self, number):
        result, parameters, _ = self.signatures[number]
        named = [kind if kind == "..." else f"{kind} p{at}" for at, kind in enumerate(parameters)]
        return f"{result} f{number}(int depth, {', '.join(named)})"

    def call(self, number):
        result, parameters, _ = self.signatures[number]
        arguments = ", ".join(_as_kind(kind, at) for at, kind in enumerate(parameters))
        return _as_number(result, f"f{number}(depth - 1, {arguments})")

    def statement(self, number):
        pick, any_call = self.random.choice, lambda: self.call(self.random.randrange(len(self.signatures)))
        slot = self.random.randrange(len(self.simple))
        cases = " ".join(f"case {case}: h {pick('+^-')}= {case * 77} + (h >> {case + 1}); break;" for case in range(6))
        return pick(
            [
                f"t = {any_call()}; MIX(t);",
                f"t = {any_call()}; MIX(t);",
                f"t = {self.call(number)}; MIX(t);",
                f"t = changing_table[{slot}](depth - 1, h); MIX(t);",
                f"t = through_root({pick([f'f{self.simple[slot]}', 'local'])}, depth - 1, h); MIX(t);",
                f"MIX(changing_table[{slot}] == f{self.simple[slot]}); MIX(constant_table[{slot}] == f0);",
                f"switch (h & 7) {{ {cases} case 6: t = {any_call()}; MIX(t); }}",
                f'MIX(last_text[h & 3]); last_text = "{number} in text";',
                "if (catcher && !(h & 6)) longjmp(*catcher, 1 + (h & 1));",
                f"t = guarded(f{self.simple[slot]}, depth - 1, h); MIX(t);",
            ]
        )

    def function(self, number):
        _, parameters, result = self.signatures[number]
        lines = [f"unsigned h = {number}, t;"]
        lines += [f"MIX({_as_number(kind, f'p{at}')});" for at, kind in enumerate(parameters) if kind != "..."]
        if "..." in parameters:
            lines += ["va_list rest; va_start(rest, p0); for (t = 0; t < 9; t++) MIX(va_arg(rest, unsigned));"]
        lines += [f"if (depth <= 0) return {result};", *(self.statement(number) for _ in range(3))]
        if number in self.simple:
            lines += [f"if (h & 1) return f{self.random.choice(self.simple)}(depth - 1, h);"]
            lines += ["if (h & 2) return changing_table[0](depth - 1, h);"]
        return "\n    ".join([f"__attribute__((noinline)) {self.head(number)} {{", *lines, f"return {result};\n}}\n"])

    def sources(self):
        prelude = _PRELUDE + "".join(self.head(number) + ";\n" for number in range(len(self.signatures)))
        sources = {}
        for module in range(MODULES):
            sources[f"m{module}.c"] = f"""{prelude}
static unsigned count = {module};
__attribute__((noinline)) static unsigned local(int depth, unsigned h) {{ return h + count++ + depth; }}
static unsigned guarded(simple *function, int depth, unsigned h) {{
    jmp_buf here, *outer = catcher;
    volatile unsigned result = h;
    if (setjmp(here)) result += {module};
    else {{ catcher = &here; result = function(depth, result); }}
    catcher = outer;
    return result;
}}
""" + "".join(self.function(module * PER_MODULE + at) for at in range(PER_MODULE))
        table = ", ".join(f"f{number}" for number in self.simple)
        calls = "".join(f"    t = {self.call(number)}; show(MIX(t));\n" for number in range(len(self.signatures)))
        sources["main.c"] = f"""{prelude}
simple *const constant_table[] = {{{table}}}, *changing_table[] = {{{table}}};
const char *last_text = "root";
jmp_buf *catcher;
unsigned through_root(simple *function, int depth, unsigned h) {{ return function(depth, h) + 1; }}
int main(void) {{
    unsigned h = 1, t;
    int depth = 6;
{calls}    return 0;
}}
"""
        return sources


def random_program(random):
    return _Writer(random).sources()


def random_plan(random, has_function_sections):
    """Every module but one is overlaid, as may be main, the compiler's helpers and single functions."""
    lines = [f"INCLUDE m{module}.o" for module in random.sample(range(MODULES), MODULES - 1)]
    lines += random.sample(["INCLUDE main.o", "INCLUDE libgcc.a(*si*) libgcc.a(save*)"], 1)
    if has_function_sections:
        lines += [f"INSERT .text.f{number}" for number in random.sample(range(MODULES * PER_MODULE), 4)]
    random.shuffle(lines)
    second_region = random.choice([len(lines) - 2, len(lines) - 1, None])
    text, level = "REGION OVL AT FLASH\n", -1
    for number, line in enumerate(lines):
        if number == second_region:
            text, level = text + "REGION OVL2 AT FLASH\n", -1
        level = random.randint(0, min(level + 1, 2))
        text += f"{'  ' * level}OVERLAY S{number}\n{'  ' * level}  {line}\n"
    return text
