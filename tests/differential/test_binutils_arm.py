"""The static ARM and generic cases of GNU ld's own suite."""

from concurrent.futures import ThreadPoolExecutor

from tests.differential.binutils_suite import cases, try_case
from tests.tools import ARM

# Every case that is not the same, by the reason.
DIFFERENT = {
    "--enable-non-contiguous-regions is refused": "non-contiguous non-contiguous-arm2 non-contiguous-arm3 "
    "non-contiguous-arm5 non-contiguous-arm6",
    "--fix-stm32l4xx-629360 is refused": "stm32l4xx-cannot-fix-far-ldm stm32l4xx-cannot-fix-it-block",
    "--compress-debug-sections=zlib-gnu is refused": "compressed1d compressed1d-alt",
    "-z unique-symbol and -z start-stop-gc are refused": "pr27825-1 pr27825-2 start2",
    "exporting dynamic symbols is refused": "pr19617b pr19617c pr21384",
    "-f, an option for shared libraries, is refused": "eh5",
    "SHF_GNU_MBIND sections, which are for NUMA machines, are laid out like any other": "mbind1a mbind1c",
    "a .gnu.linkonce section is matched only by its full name, not with a COMDAT group": "linkoncerdiff pr26936",
    "a symbol that has only a .gnu.warning section is undefined": "warn2",
    "__patchable_function_entries without a linked section is collected, not refused": "pr25490-1",
}


def test_only_the_listed_cases_differ(binutils_suite, tmp_path):
    found = cases(binutils_suite, "ld-scripts", "ld-elf", "ld-gc", "ld-arm")
    with ThreadPoolExecutor(2) as pool:
        results = dict(zip(found, pool.map(lambda case: try_case(ARM, case, tmp_path), found), strict=True))
    ran = {case: result for case, result in results.items() if result is not None}
    differing = {case.stem: result for case, result in ran.items() if result}
    assert sorted(differing) == sorted(" ".join(DIFFERENT.values()).split()), differing
    assert len(ran) > 300
    assert len(differing) <= len(ran) / 10
