"""Ways to damage a file that leave enough of its structure for the damage to be reached."""

import re
import struct
from itertools import accumulate

EDGES = [0, 1, 2, 3, 4, 7, 8, 16, 0x7F, 0x80, 0xFF, 0x100, 0x1000, 0xFF00, 0xFFF1, 0xFFF2, 0xFFFF, 0x10000]
EDGES += [(1 << bits) - less for bits in (24, 31, 32, 63, 64) for less in (0, 1, 4)]
_SECTION_TYPES = [*range(20), 0x70000001, 0x70000003, 0x6FFFFFF6]
_ODD_WORDS = [
    "",
    "\0",
    "é",
    "²",
    "٣",
    "\udcff",
    '"',
    '""',
    "'",
    "\\",
    "*",
    "[",
    "[z-a]",
    "/",
    "..",
    "-",
    "=",
    "%",
    "\n",
]
_ODD_WORDS += ["\t", "\r", "{", "}", "(", ")", ",", ":", ";", "x" * 5000, "9" * 5000, "/*", "-1", "1e999", "nan", "0.5"]


def edge(choose, old=0):
    near = old + choose.choice([-8, -4, -2, -1, 1, 2, 4, 8])
    return choose.choice([*choose.sample(EDGES, 3), near, old ^ 1 << choose.randrange(32), choose.randrange(64)])


def _set(data, at, size, choose, value=None):
    if at + size <= len(data):
        value = edge(choose, int.from_bytes(data[at : at + size], "little")) if value is None else value
        data[at : at + size] = (value % (1 << 8 * size)).to_bytes(size, "little")


def _set_field(data, at, layout, choose):
    """`layout` has the size of each field of the record at `at`."""
    sizes = list(map(int, layout))
    start, size = choose.choice(list(zip(accumulate([0, *sizes]), sizes, strict=False)))
    _set(data, at + start, size, choose)


def damage_bytes(sound, choose):
    data, at = bytearray(sound), choose.randrange(len(sound))
    match choose.randrange(6):
        case 0:
            del data[at:]
        case 1:
            del data[at : at + choose.randint(1, 40)]
        case 2:
            data[at:at] = sound[choose.randrange(len(sound)) :][: choose.randint(1, 40)]
        case _:
            _set(data, at, choose.choice([1, 1, 2, 4]), choose)
    return bytes(data)


def damage_elf(sound, choose):
    """Sets a few fields of its headers, symbols, relocations and other tables to edge values."""
    if choose.random() < 0.03:
        return damage_bytes(sound, choose)
    data, w = bytearray(sound), str(4 * sound[4])
    header, record = ("<28xII6x2H2H", "<10I") if w == "4" else ("<32xQQ6x2H2H", "<II4QII2Q")
    segments, table, segment_size, segment_count, step, count = struct.unpack_from(header, sound)
    sections = [struct.unpack_from(record, sound, table + number * step) for number in range(count)]
    for _ in range(choose.choice([1, 1, 2, 3, 6])):
        number, kind = choose.randrange(count), choose.randrange(20)
        at = table + number * step
        if kind == 0:
            _set_field(data, 16, f"224{w * 3}4222222", choose)
        elif kind <= 2 and segment_count:
            at = segments + choose.randrange(segment_count) * segment_size
            _set_field(data, at, "44" + w * 6, choose)
        elif kind <= 6:
            _set_field(data, at, f"44{w * 4}44{w * 2}", choose)
        elif kind == 7:
            _set(data, at + 4, 4, choose, choose.choice(_SECTION_TYPES))
        elif kind == 8:
            _set(data, at + 8, 4, choose, sections[number][2] ^ 1 << choose.choice([*range(12), 21, 31]))
        elif kind == 9:  # another section's name
            _set(data, at, 4, choose, choose.choice(sections)[0])
        else:
            wanted = {10: (2,), 11: (2,), 12: (2,), 13: (4, 9), 14: (4, 9), 15: (4, 9)}.get(kind)
            fitting = [row for row in sections if row[5] and (not wanted or row[1] in wanted)]
            section = choose.choice(fitting or sections)
            if kind == 16:  # code and tables are large, so they get their share by size
                section = choose.choices(fitting, [row[5] for row in fitting])[0]
            for _ in range(choose.choice([1, 1, 1, 4, 12])):
                damage_contents(data, section, w, choose)
    return bytes(data)


def damage_contents(data, section, w, choose):
    _, kind, _, _, offset, size, *_, entry_size = section
    if kind in (2, 4, 9, 11):
        at = offset + choose.randrange(size // entry_size or 1) * entry_size
        if kind in (2, 11):
            _set_field(data, at, "444112" if w == "4" else "411288", choose)
        elif choose.random() < 0.4:
            _set(data, at + int(w), 1, choose, choose.randrange(140))
        else:
            _set_field(data, at, ("413" if w == "4" else "844") + w * (kind == 4), choose)
    elif size:
        width = choose.choice([1, 1, 4])
        _set(data, offset + choose.randrange(min(size, choose.choice([32, size]))) // width * width, width, choose)


def damage_archive(sound, choose):
    headers = [match.start() for match in re.finditer(rb"(?s)[ -~]{58}`\n", sound)]
    data, at = bytearray(sound), choose.choice(headers)
    match choose.randrange(5):
        case 0:
            name = choose.choice(
                ["/", "//", "/{}", "/0:{}", "#1/{}", "/SYM64/", "__.SYMDEF", "", "./", "bad.a/", "\0/"]
            )
            data[at : at + 16] = name.format(edge(choose)).encode().ljust(16)[:16]
        case 1:
            data[at + 48 : at + 58] = str(edge(choose, int(sound[at + 48 : at + 58]))).encode().ljust(10)[:10]
        case 2:  # the index holds big-endian positions
            word = 68 + 4 * choose.randrange(12)
            data[word : word + 4] = (choose.choice([*headers, edge(choose)]) % (1 << 32)).to_bytes(4, "big")
        case 3:
            _set(data, at + 60 + choose.randrange(60), 1, choose)
        case _:
            return damage_bytes(sound, choose)
    return bytes(data)


def damage_text(sound, choose, vocabulary=()):
    """Changes, drops or repeats words and lines, and sets numbers to edge values."""
    words = re.findall(r"[\w.$]+|\s+|.", sound.decode())
    numbers = [index for index, word in enumerate(words) if word[0].isdigit()]
    solid = [index for index, word in enumerate(words) if not word.isspace()]
    for _ in range(choose.choice([1, 1, 2, 4])):
        at, kind = choose.choice(solid), choose.randrange(10)
        if kind <= 2 and numbers:
            words[choose.choice(numbers)] = choose.choice(["{:#x}", "{:#x}", "{}", "{}K"]).format(edge(choose))
        elif kind <= 5:
            alike = [words[index] for index in solid if words[index][:1].isalpha() == words[at][:1].isalpha()]
            words[at] = choose.choice([*alike, *vocabulary])
        elif kind == 6:
            words[at] = choose.choice(["", words[at]]) + choose.choice([*_ODD_WORDS, *vocabulary])
        elif kind == 7:
            words[at] *= choose.choice([0, 0, 2, 3000])
    lines = "".join(words).splitlines(keepends=True) or [""]
    if choose.random() < 0.3:
        line = lines.pop(choose.randrange(len(lines)))
        for _ in range(choose.randrange(3)):
            lines.insert(choose.randint(0, len(lines)), line)
    return "".join(lines).encode("utf-8", "surrogateescape")


def damage_records(sound, choose):
    """Intel HEX or S-records. The checksum is put right, so that the damage gets past it."""
    lines = sound.split()
    for index in choose.sample([0, 1, -1, -2, choose.randrange(len(lines))], 2):
        is_hex = lines[index].startswith(b":")
        mark = b":" if is_hex else choose.choice([lines[index][:2], b"S%d" % choose.randrange(10)])
        body = bytearray.fromhex(lines[index][len(mark) : -2].decode())
        _set(body, choose.randrange(6), choose.choice([1, 1, 4]), choose)
        if choose.random() < 0.4:
            del body[choose.randint(1, 9) :]
            body[0] = (len(body) - 4 * is_hex) % 256
        lines[index] = mark + (body + bytes([(is_hex + ~sum(body)) % 256])).hex().encode()
    return b"\n".join(lines)


def damage_uf2(sound, choose):
    data = bytearray(sound)
    for _ in range(choose.randint(1, 3)):
        _set_field(data, choose.randrange(len(data) // 512) * 512 + 8, "444444", choose)
    return bytes(data)
