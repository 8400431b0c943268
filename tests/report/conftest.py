import pytest

from tests.report.firmware import build


@pytest.fixture(scope="session")
def firmware(tmp_path_factory):
    return build(tmp_path_factory.mktemp("firmware"))
