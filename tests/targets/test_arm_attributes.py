import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldtool.diagnostics import LdtoolError
from ldtool.elf.attributes import write_attributes
from ldtool.elf.leb128 import read_sleb, read_uleb, uleb
from ldtool.link.options import LinkOptions
from ldtool.targets.arm.attributes import AttributeInput, merge_attributes
from tests.targets.attribute_peer import compare, read
from tests.tools import ARM, run

BUILDS = {
    "arm7": "-mcpu=arm7tdmi",
    "strongarm": "-mcpu=strongarm",
    "arm926": "-mcpu=arm926ej-s",
    "arm1176": "-mcpu=arm1176jzf-s -mfloat-abi=softfp",
    "arm1156": "-mcpu=arm1156t2-s",
    "m0": "-mcpu=cortex-m0",
    "m3": "-mcpu=cortex-m3",
    "m3-wide-enums": "-mcpu=cortex-m3 -fno-short-enums",
    "m3-short-wchar": "-mcpu=cortex-m3 -fshort-wchar -ffast-math",
    "m4-softfp": "-mcpu=cortex-m4 -mfloat-abi=softfp",
    "m4-hard": "-mcpu=cortex-m4 -mfloat-abi=hard",
    "m7-hard": "-mcpu=cortex-m7 -mfloat-abi=hard",
    "m23": "-mcpu=cortex-m23",
    "m33": "-mcpu=cortex-m33",
    "m33-no-dsp": "-mcpu=cortex-m33+nodsp",
    "m55-hard": "-mcpu=cortex-m55 -mfloat-abi=hard",
    "r5": "-mcpu=cortex-r5",
    "a9-hard": "-mcpu=cortex-a9 -mfloat-abi=hard",
    "a7": "-mcpu=cortex-a7 -mfloat-abi=softfp",
    "a53": "-mcpu=cortex-a53",
}
# The values that the ABI defines for each tag.
CHOICES = {
    **dict.fromkeys([8, 11, 19, 21, 22, 34, 36, 42, 64, 66, 74, 76, 100], range(2)),
    **dict.fromkeys([9, 12, 13, 16, 17, 20, 24, 25, 30, 31, 38, 44, 48, 50, 52], range(3)),
    **dict.fromkeys([14, 15, 23, 26, 28, 68], range(4)),
    **{4: [b"raw"], 5: [b"one", b"other"], 7: [0, *b"ARMS"], 10: range(9), 18: [0, 2, 4], 46: [0, 1]},
    **{32: [(1, b"gnu")], 65: [b"\6\2", b"\6\13"], 67: [b"2.08", b"2.09"]},
}


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attributes")
    source = "static float __attribute__((used)) same(float x) { return x; }"
    for name, flags in BUILDS.items():
        run(ARM + "gcc", *flags.split(), "-O1", "-c", "-xc", "-", "-o", folder / f"{name}.o", input=source)
    clang = ["clang-22", "--target=arm-none-eabi", "-mcpu=cortex-m4", "-O1", "-fno-unwind-tables", "-c", "-xc", "-"]
    run(*clang, "-o", folder / "clang.o", input=source)
    run(ARM + "as", "-o", folder / "assembly.o", input="nop\n")
    run(ARM + "as", "-meabi=gnu", "-o", folder / "old-abi.o", input="nop\n")
    run(ARM + "as", "-meabi=4", "-o", folder / "eabi4.o", input="nop\n")
    run(ARM + "objcopy", "-R", ".ARM.attributes", folder / "m3.o", folder / "stripped.o")
    (folder / "raw").write_text("data")
    run(ARM + "objcopy", "-Ibinary", "-Oelf32-littlearm", "raw", "raw.o", cwd=folder)
    return {path.stem: path for path in sorted(folder.glob("*.o"))}


def test_every_pair_of_builds_merges_as_in_gnu_ld(objects, tmp_path):
    for pair in itertools.permutations(objects.values(), 2):
        compare([ARM + "ld"], merge_attributes, pair, [], tmp_path)


def test_longer_links_and_the_options(objects, tmp_path):
    chance = random.Random(1)
    options = ["-r", "--no-warn-mismatch", "--no-enum-size-warning", "--no-wchar-size-warning", "-zmuldefs"]
    for _ in range(120):
        paths = chance.choices(list(objects.values()), k=5)
        compare([ARM + "ld"], merge_attributes, paths, ["-zmuldefs", *chance.sample(options, 2)], tmp_path)


def with_attributes(original, values, path):
    section = path.with_suffix(".attributes")
    section.write_bytes(write_attributes({b"aeabi": values}))
    run(ARM + "objcopy", "--update-section", f".ARM.attributes={section}", original, path)
    return path


def test_every_pair_of_architectures_merges_as_in_gnu_ld(objects, tmp_path):
    kinds = [{6: number} for number in [*range(18), 21, 22]] + [
        {6: own, 65: bytes([6, also])} for own, also in [(2, 11), (11, 2), (9, 11)]
    ]
    paths = [with_attributes(objects["m3"], {5: b"cpu"} | kind, tmp_path / f"{n}.o") for n, kind in enumerate(kinds)]
    for pair in itertools.product(paths, repeat=2):
        compare([ARM + "ld"], merge_attributes, pair, [], tmp_path)


def test_random_attributes_merge_as_in_gnu_ld(objects, tmp_path):
    chance = random.Random(2)
    paths = []
    for number in range(70):
        tags = chance.sample(sorted(CHOICES), chance.choice([3, 8, 20]))
        values = {6: [*range(18), 21, 22][number % 20]} | {tag: chance.choice(CHOICES[tag]) for tag in tags}
        if values.get(10):  # GNU ld asserts that only code for a floating-point unit says how it uses one
            values[27] = chance.choice([0, 1, 3])
        paths.append(with_attributes(objects["m3"], values, tmp_path / f"{number}.o"))
    for _ in range(300):
        flags = chance.choice([[], ["--no-warn-mismatch"]])
        compare([ARM + "ld"], merge_attributes, chance.choices(paths, k=chance.randint(1, 4)), flags, tmp_path)


def test_a_conflict_names_both_objects_once(objects):
    soft = read(objects["m4-softfp"])
    inputs = [read(objects["stripped"]), read(objects["m4-hard"]), *(soft._replace(name=f"{n}.o") for n in range(50))]
    (finding,) = merge_attributes(inputs, LinkOptions()).findings
    assert finding.message == (
        "0.o passes floating-point arguments in integer registers, "
        "but m4-hard.o passes floating-point arguments in VFP registers"
    )
    assert finding.notes == ("the same goes for 1.o and 48 more",)
    assert "-mfloat-abi" in finding.help


def test_numbers(objects):
    merged = merge_attributes([read(objects["m0"]), read(objects["m3"])], LinkOptions())
    assert [merged.number(tag) for tag in (6, 7, 5, 99)] == [10, ord("M"), 0, 0]


def test_damaged_attributes_give_a_result_or_an_error(objects):
    chance = random.Random(3)
    good = read(objects["m7-hard"])
    refused = 0
    for _ in range(3000):
        data = bytearray(good.attributes)
        data[chance.randrange(len(data))] = chance.randrange(256)
        bad = AttributeInput("bad.o", good.e_flags, bytes(data[: chance.choice([None, -1, -7])]), True)
        try:
            merge_attributes(chance.choice([[good, bad], [bad, good], [bad, bad]]), LinkOptions())
        except LdtoolError as error:
            assert "bad.o is damaged" in str(error)
            refused += 1
    assert refused


@given(st.integers(0, 2**64))
def test_uleb_round_trip(value):
    assert read_uleb(b"\xff" + uleb(value) + b"\xff", 1) == (value, 1 + len(uleb(value)))


def test_sleb():
    assert [read_sleb(data, 0)[0] for data in (b"\x02", b"\x7e", b"\xff\x00", b"\x80\x7f")] == [2, -2, 127, -128]
