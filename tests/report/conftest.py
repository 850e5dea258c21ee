import pytest

from tests.report import made
from xbench.cli.console import out
from xbench.results.folder import ResultsFolder


@pytest.fixture(scope="session")
def typical(tmp_path_factory):
    return made.typical(tmp_path_factory.mktemp("typical"))


@pytest.fixture(scope="session")
def suite(tmp_path_factory):
    return made.suite(tmp_path_factory.mktemp("suite"))


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return made.hostile(tmp_path_factory.mktemp("hostile"))


@pytest.fixture
def folder(tmp_path):
    """An empty results folder, where the `cli` fixture looks by default."""
    return ResultsFolder.create(tmp_path / "xbench-results")


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setattr(out, "_width", 80)
