import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder_without_mlflow(monkeypatch, tmp_path):
    monkeypatch.setenv("XBENCH_MLFLOW", "off")
    monkeypatch.chdir(tmp_path)
