import shutil
from contextlib import chdir

import pytest

from tests.fuzz.samples import build_samples
from tests.objcopy.programs import command


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    with chdir(folder):
        build_samples(folder, lambda line: command(*line.split()))
    return folder


@pytest.fixture(autouse=True)
def samples(sample_folder, tmp_path, monkeypatch):
    """Each test runs in a copy of its own."""
    folder = shutil.copytree(sample_folder, tmp_path / "samples")
    monkeypatch.chdir(folder)
    return folder
