import os
import signal

import pytest
from hypothesis import settings

from xbench.cli.app import main

# Seeded and untimed, so that a property test gives the same verdict on every machine.
settings.register_profile("xbench", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("xbench")

# A developer's own tracking server must never receive test runs.
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["XBENCH_MLFLOW"] = "off"  # the tests that look at MLflow turn it on

# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run `xbench` in this process, in an empty folder. Returns the status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code or 0, *capsys.readouterr())

    return call
