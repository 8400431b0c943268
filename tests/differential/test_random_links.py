import pytest

from tests.differential.random_links import write_random_link
from tests.differential.random_projects import write_random_project
from tests.differential.same import differences
from tests.tools import ARM

# Beyond the first hundred: seeds that each showed a difference that the others did not.
SEEDS = [*range(100), 133, 206, 237, 287, 369]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_script_and_sections(tmp_path, seed):
    assert differences(ARM, write_random_link(seed, tmp_path), tmp_path) == []


@pytest.mark.parametrize("seed", [*range(60), 68, 142, 197, 351, 382])
def test_random_project(tmp_path, seed):
    assert differences(ARM, write_random_project(seed, tmp_path), tmp_path) == []
