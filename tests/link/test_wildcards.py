from fnmatch import fnmatchcase

from hypothesis import given, settings
from hypothesis import strategies as st

from ldtool.link.wildcards import matcher


@settings(max_examples=1000)
@given(glob=st.text("ab*?", max_size=6), name=st.text("ab", max_size=6))
def test_plain_globs_match_as_the_standard_library_does(glob, name):
    assert bool(matcher(glob)(name)) == fnmatchcase(name, glob)
