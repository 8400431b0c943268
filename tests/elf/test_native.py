"""Both spellings of each primitive, against the standard library."""

from bisect import bisect_left

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldtool.elf import native

either_way = pytest.mark.parametrize("is_compiled", [False, True])


@either_way
@given(size=st.sampled_from([0, 1, 2, 4, 8]), at=st.integers(0, 8), data=st.binary(min_size=16, max_size=16))
def test_load_and_store(is_compiled, size, at, data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "IS_COMPILED", is_compiled)
        value = native.load(bytearray(data), at, size)
        assert value == int.from_bytes(data[at : at + size], "little")
        native.store(blank := bytearray(16), at, size, value)
        assert blank == bytes(at) + data[at : at + size] + bytes(16 - at - size)


@either_way
@given(ordered=st.lists(st.integers(-1, 40)).map(sorted), limit=st.integers(-2, 42) | st.just(1 << 64))
def test_numbers(is_compiled, ordered, limit):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "IS_COMPILED", is_compiled)
        numbers = native.Numbers()
        for number in ordered:
            numbers.append(number)
        numbers.seal()
        assert [numbers.at(index) for index in range(len(ordered))] == ordered
        assert numbers.count_below(limit) == bisect_left(ordered, limit)
