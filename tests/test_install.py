"""xbench as a stranger gets it: built, and installed with the example plugin in a clean environment."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support import ROOT
from tests.test_docs import EXAMPLE, TUTORIAL, blocks
from tests.tracking.folders import client_of, runs_of

UV = find_uv_bin()
UNSET = ("PYTHONPATH", "VIRTUAL_ENV", "XBENCH_MLFLOW", "XBENCH_DATA", "MLFLOW_EXPERIMENT_NAME")


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name not in UNSET} | {"COLUMNS": "200"}
    done = subprocess.run([*map(str, command)], cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """A repository of the files that git would commit, so that the build can lean on nothing that git ignores."""
    folder = tmp_path / "clone"
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-verify", "-m", "All"]):
        call("git", *arguments, cwd=folder)
    return folder


def test_the_wheel_and_the_example_work_outside_the_checkout(clone, tmp_path):
    python, xbench = tmp_path / "env/bin/python", tmp_path / "env/bin/xbench"
    call(UV, "build", "--python", sys.executable, "--out-dir", "dist", clone, cwd=tmp_path)
    call(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    install = [UV, "pip", "install", "--python", python]
    call(*install, *tmp_path.glob("dist/*.whl"), clone / EXAMPLE.relative_to(ROOT), cwd=tmp_path)
    hidden = clone.rename(tmp_path / "hidden")

    _, *commands = blocks(TUTORIAL, "sh")[2].splitlines()
    listing, table = (call(xbench, *shlex.split(command)[1:], cwd=tmp_path) for command in commands)
    report = call(xbench, "report", "--format", "html", cwd=tmp_path)
    for shown in (listing, table, report):
        assert "centroids" in shown and "divisors" in shown
    assert "The share of rows with a true label" in listing and "hit@1" in table and "hit@" in report
    assert "eurlex-4k" in listing  # the catalogue's data came in the wheel
    centroids, popularity = runs_of(client_of(tmp_path / "xbench-results"))
    assert (centroids.data.params["learner"], centroids.data.params["dataset"]) == ("centroids", "divisors")
    assert centroids.data.metrics["reveal_0/hit_at_1"] > popularity.data.metrics["reveal_0/hit_at_1"]

    call(UV, "pip", "uninstall", "--python", python, "xbench-xmc", cwd=tmp_path)
    call(*install, f"git+{hidden.as_uri()}", cwd=tmp_path)
    learners = ["-l", "co-occurrence", "-l", "omikuji"]  # a compiled kernel, and a package that is not there
    table = call("env", "XBENCH_MLFLOW=off", xbench, "run", "-d", "divisors", *learners, "--out", "git", cwd=tmp_path)
    assert "co-occurrence" in table and "pip install omikuji" in table
