import pytest

import xbench.report


@pytest.fixture(autouse=True)
def tracking_is_on(monkeypatch):
    monkeypatch.delenv("XBENCH_MLFLOW", raising=False)
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)
    monkeypatch.delenv("MLFLOW_EXPERIMENT_ID", raising=False)
    monkeypatch.setenv("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")


@pytest.fixture
def reports(monkeypatch):
    """A quick stand-in for the report. The list grows by one for each page made."""
    pages = []

    def render(folder):
        pages.append(f"<p>{len(folder.results())} results</p>")
        return pages[-1]

    monkeypatch.setattr(xbench.report, "render_html", render)
    return pages


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr("xbench.tracking.tracker.logger.warning", lambda text, *values: said.append(text % values))
    return said
