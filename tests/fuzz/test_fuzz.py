"""A quick share of the fuzzer, run on the ldtool that is under test, which may be a compiled one."""

from pathlib import Path

import pytest

from tests.fuzz.readers import READERS
from tests.tools import LDTOOL, ROOT, run

_COUNTS = {"objects": 400, "options": 300, "mutated_scripts": 200, "executables": 100}
# The checkout comes last on the path: it supplies the fuzzer, and the installation supplies ldtool.
_START = f"import runpy, sys; sys.path.append({str(ROOT)!r}); runpy.run_module('tests.fuzz', run_name='__main__')"


@pytest.mark.parametrize("reader", READERS)
def test_every_outcome_is_a_result_or_a_clear_error(reader, samples):
    count = _COUNTS.get(reader, 80)
    python = Path(LDTOOL).with_name("python")
    result = run(python, "-P", "-c", _START, reader, "--count", count, "--folder", samples, timeout=600)
    _, inputs, _, refused, _, faults, _ = result.stdout.split()
    assert (int(inputs), int(faults)) == (count, 0)
    assert int(refused) < count, "no input gets past the first check"
