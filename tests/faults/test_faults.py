"""Each mistake is named at the stage that the table says, and its good twin is silent throughout."""

import pytest

from tests.faults.further import FURTHER
from tests.faults.runner import ALL_STAGES, BEFORE_BOOT, HERE, Case, assert_silent, names_the_cause, renamed, try_twin

SAMPLES = {path.name: Case.read(path.name) for path in sorted((HERE / "cases").iterdir())}
CASES = SAMPLES | FURTHER
# The stage that names each case, where that is not `link`.
NAMED_AT = {
    "image-objcopy-drops-section": "objcopy",
    "cpu-banked-stack-unset": "boot",
    "cpu-unaligned-m0": "boot",
    "image-wrong-base": "boot",
    "overlay-not-resident": "boot",
    "stack-meets-heap": "boot",
    "stack-overflow-into-bss": "boot",
    "vector-vtor-not-set": "boot",
}


def judge(name, case, folder):
    stage = NAMED_AT.get(name, "link")
    stages = ALL_STAGES if stage == "boot" else BEFORE_BOOT
    assert_silent(try_twin(case, "good", folder, (*stages, "check")))
    results = try_twin(case, "bad", folder, stages[: stages.index(stage) + 1])
    named = [at for at, result in results.items() if names_the_cause(at, result, case.config["names"])]
    assert named[:1] == [stage], "".join(result.stderr for result in results.values())


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_named(name, tmp_path):
    judge(name, CASES[name], tmp_path)


@pytest.mark.parametrize("name", SAMPLES)
def test_no_diagnosis_hangs_on_a_symbols_name(name, tmp_path):
    judge(name, renamed(SAMPLES[name]), tmp_path)
