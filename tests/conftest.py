import pytest
from hypothesis import settings

from tests.differential.binutils_suite import unpack

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LDTOOL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each run would compile ldtool again
        yield


@pytest.fixture(scope="session")
def binutils_suite(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("binutils"))
