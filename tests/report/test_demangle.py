import re

import pytest

from ldtool.elf import demangle as module
from ldtool.elf.demangle import demangle
from tests.tools import ARM, run


def test_all_of_libstdcxx_is_spelt_as_binutils_spells_it():
    library = run(ARM + "g++", "-print-file-name=libstdc++.a").stdout.strip()
    names = sorted(set(re.findall(r" (_Z\S+)", run(ARM + "nm", library).stdout)))
    assert len(names) > 5000
    assert list(map(demangle, names)) == run(ARM + "c++filt", "-i", input="\n".join(names)).stdout.splitlines()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("_Z3fooi.constprop.0", "foo(int) [clone .constprop.0]"),
        ("_Z3fooi@@V1", "foo(int)@@V1"),
        ("_RNvCs1234_7mycrate3foo", "mycrate::foo"),
        (
            "_ZN4core3ptr46drop_in_place$LT$alloc..vec..Vec$LT$u8$GT$$GT$17h0123456789abcdefE",
            "core::ptr::drop_in_place<alloc::vec::Vec<u8>>",
        ),
        ("_ZN3app28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.1", "app::{{closure}}"),
    ],
)
def test_clones_versions_and_rust(name, text):
    assert demangle(name) == text


@pytest.mark.parametrize("name", ["i", "main", "_Z", "_Zebra", "_Reset", "_R", "_Z3f\udcffo", "_Z@"])
def test_other_names_stay(name):
    assert demangle(name) == name


def test_without_gnus_runtime(monkeypatch):
    monkeypatch.setattr(module, "_GNU_RUNTIME", "libabsent.so")
    monkeypatch.setattr(module, "_for_cpp", module._for_cpp.__wrapped__)
    assert [demangle("_ZN5motor5speedEi"), demangle("_Zebra")] == ["motor::speed(int)", "_Zebra"]
