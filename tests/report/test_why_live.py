import pytest

from tests.report.firmware import link
from tests.tools import ldtool


def why(folder, symbol, *extra):
    return link(folder, "--why-live", symbol, *extra).stdout.splitlines()


def test_the_chain_leads_to_the_entry_point(firmware):
    assert why(firmware, "mix") == [
        "mix (.text.mix in libsum.a(mix.o)) stays because",
        "  mix is used by checksum (.text.checksum in libsum.a(checksum.o))",
        "  checksum is used by helper(int) (.text._ZL6helperi in main.o)",
        "  helper(int) is used by motor::speed(int) (.text._ZN5motor5speedEi in main.o)",
        "  motor::speed(int) is used by reset (.text.reset in main.o)",
        "  reset is a root: it is the entry point",
    ]


def test_a_kept_section_names_its_line(firmware):
    assert why(firmware, "tick")[1:] == [
        "  tick is used by vectors (.vectors in main.o)",
        "  vectors is a root: KEEP at board.lds:6",
    ]


def test_a_name_without_parameters_stands_for_every_overload(firmware):
    lines = why(firmware, "motor::speed")
    assert lines[0].startswith("motor::speed(int) (")
    assert lines[-1].endswith("speedEii in main.o) was removed: nothing that stays refers to it")


@pytest.mark.parametrize(
    ("symbol", "answer"),
    [
        ("buffer", "buffer (.bss._ZL6buffer in main.o) stays because"),
        ("stack_top", "stack_top is defined by the linker script or the command line"),
        ("chekcsum", "chekcsum is in none of the files that were linked; did you mean checksum?"),
    ],
)
def test_other_kinds_of_name(firmware, symbol, answer):
    assert why(firmware, symbol)[0] == answer


def test_without_garbage_collection_it_follows_the_archive_members(firmware):
    result = ldtool("link", "-T", "board.lds", "main.o", "libsum.a", "--why-live=mix", cwd=firmware)
    assert result.stdout.splitlines() == [
        "mix (.text.mix in libsum.a(mix.o)) stays because nothing is removed without --gc-sections",
        "  libsum.a(mix.o) was taken for mix, which libsum.a(checksum.o) needs",
        "  libsum.a(checksum.o) was taken for checksum, which main.o needs",
    ]


def test_the_chain_passes_through_a_scripts_alias(firmware):
    assert why(firmware, "checksum", "--defsym=checksum=mix")[:3] == [
        "checksum is defined by the linker script or the command line, as another name for mix",
        "mix (.text.mix in libsum.a(mix.o)) stays because",
        "  mix shares its section with checksum",
    ]
