import logging

import pytest

# Imported before any test moves the cache, so that the compiled scanner is kept from one run to the next.
import xbench_plugins.formats.numeric.scanner  # noqa: F401


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XBENCH_CACHE", str(folder))
    return folder


@pytest.fixture
def notes(caplog, monkeypatch):
    """What was logged, even after a command has taken the loggers over."""
    for name in ("xbench", "xbench_plugins"):
        monkeypatch.setattr(logging.getLogger(name), "propagate", True)
        caplog.set_level(logging.INFO, name)
    return caplog
