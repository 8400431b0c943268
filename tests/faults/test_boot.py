"""What a run names by itself, in images from the GNU tools; and what it must leave alone."""

import pytest

from tests.faults.behaviour import DESCEND, MISTAKES, STYLES
from tests.faults.further import FURTHER
from tests.faults.runner import Case, booted, gnu_image, renamed, said
from tests.faults.test_faults import SAMPLES
from tests.faults.variants import COPY, variant

# What the link names too, by the check that names it at boot.
ALSO_AT_BOOT = {
    "bss-not-zeroed": "bss-common-outside bss-never-zeroed bss-children-outside bss-small-outside-rv32",
    "constructors-not-run": "ctor-never-run ctor-priority-outside",
    "data-not-copied": "ramfunc-not-copied data-second-bank data-orphan data-length-in-words",
    "data-overwritten": "data-copy-length-in-bytes data-cleared",
    "data-wrong-source": "data-etext-before-exidx data-two-sections-one-loop data-source-is-run-address",
    "entry-not-first": "rv-entry-not-first entry-not-first-arm9",
    "fpu-off": "cpu-fpu-off",
    "gp-not-set": "rv-gp-never-set gp-load-relaxed",
    "handler-not-installed": "handler-letter-lost",
    "illegal-instruction": "abi-m3-object-on-m0",
    "range-misaligned": "data-end-unaligned bss-end-unaligned",
    "run-before-copy": "code-run-before-copy",
    "section-left-out": "image-objcopy-drops-section",
    "stack-cleared": "stack-cleared",
    "stack-misaligned": "stack-misaligned",
    "stack-outside-ram": "stack-in-flash stack-at-start-of-ram",
    "stack-overlaps-data": "region-overlap",
    "unaligned-access": "data-lma-unaligned-arm9",
    "vector-base-misaligned": "rv-mtvec-unaligned",
    "vector-not-thumb": "vector-no-thumb-bit",
    "vector-table-misplaced": "vector-not-first vector-after-note",
    "vector-table-missing": "vector-collected vector-not-allocated",
    "writable-in-rom": "data-writable-in-flash",
}


def assert_passes(image):
    for thorough in False, True:
        result = booted(image, thorough=thorough)
        assert (result.status, said(result), result.output) == (0, "", "PASS\n")


def assert_named(case, folder):
    check, *words = case.config["names"]
    result = booted(gnu_image(case.twin("bad"), folder))
    assert (result.status, [finding.name for finding in result.findings[:1]]) == (125, [check]), said(result)
    lines = said(result).splitlines()
    assert all(word in "\n".join(lines[:15]) for word in words) and "help: " in said(result), said(result)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named(name, tmp_path):
    assert_passes(gnu_image(MISTAKES[name].twin("good"), tmp_path / "good"))
    assert_named(MISTAKES[name], tmp_path / "bad")


@pytest.mark.parametrize(
    "name", ["uncleared-in-a-run-that-passes-rv32", "overflow-in-a-run-that-passes", "heap-into-stack-arm926"]
)
def test_a_program_needs_no_main(name, tmp_path):
    case = renamed(MISTAKES[name])
    assert_named(Case(case.config | {"names": case.config["names"][:2]}, case.files), tmp_path)


@pytest.mark.parametrize(
    ("check", "name"), [(check, name) for check, names in ALSO_AT_BOOT.items() for name in names.split()]
)
def test_a_warning_that_was_never_seen_is_made_good_at_boot(check, name, tmp_path):
    case = (SAMPLES | FURTHER)[name]
    assert_named(Case(case.config | {"names": [check]}, case.files), tmp_path)


@pytest.mark.parametrize("has_main", [True, False], ids=["main", "no main"])
@pytest.mark.parametrize("name", STYLES)
def test_a_style_is_left_alone(name, has_main, tmp_path):
    case = STYLES[name]
    if not has_main:
        case = Case(case.config | {"cflags": [*case.config["cflags"], "-Dmain=begin"]}, case.files)
    assert_passes(gnu_image(case.twin("good"), tmp_path))


@pytest.mark.parametrize(("copy", "status", "names"), [("@@", 3, []), ("", 125, ["data-not-copied"])])
def test_an_application_is_judged_apart_from_its_bootloader(copy, status, names, tmp_path):
    jump = '__asm__ volatile("msr msp, %0; bx %1" :: "r"(REG(0x8000)), "r"(REG(0x8004)));'
    loader = variant(
        main=f"volatile int buffer[15000], slots[8] = {{1}};int main(void) {{ buffer[5] = slots[0]; {jump} }}"
    )
    application = variant(
        main=DESCEND + "volatile int level = 7; int main(void) { descend(200);"
        "semi_call(0x20, (uintptr_t)(int[]){0x20026, level == 7 ? 3 : 4}); }",
        script={"0x00000000, LENGTH = 256K": "0x8000, LENGTH = 64K"},
        start={COPY: copy},
    )
    load = [gnu_image(application.twin("good"), tmp_path / "application")["elf"]]
    result = booted(gnu_image(loader.twin("good"), tmp_path / "loader"), load=load)
    assert (result.status, [finding.name for finding in result.findings]) == (status, names)


def test_a_check_can_be_silenced(tmp_path):
    image = gnu_image(MISTAKES["uncleared-in-a-run-that-passes-rv32"].twin("bad"), tmp_path)
    for thorough in False, True:
        result = booted(image, silence=["bss-not-zeroed"], thorough=thorough)
        assert (result.status, result.findings, result.output) == (0, (), "PASS\n")


def test_a_raw_image_alone_shows_where_it_was_linked(tmp_path):
    image = gnu_image(SAMPLES["image-wrong-base"].twin("bad"), tmp_path)
    image.pop("elf").unlink()
    assert "seems to be linked for about 0x4000" in said(booted(image))
