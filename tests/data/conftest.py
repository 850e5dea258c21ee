import pytest


@pytest.fixture(autouse=True)
def no_mlflow(monkeypatch):
    monkeypatch.setenv("XBENCH_MLFLOW", "off")
