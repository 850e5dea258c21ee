"""The docs' code is run, and the generated pages are current."""

import os
import re
import runpy
import shlex
import subprocess
import sys

import pytest
from sklearn.preprocessing import MultiLabelBinarizer

import xbench
from tests.support import ROOT, run_cli
from xbench.testing import CHECKS

EXAMPLE, TUTORIAL = ROOT / "plugins/example", ROOT / "docs/plugins.md"


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def tutorial_files():
    """Each block begins with a comment that names its file."""
    parts = [block.partition("\n") for block in blocks(TUTORIAL, "python|toml")]
    return {name.removeprefix("# "): code for name, _, code in parts}


def test_the_tutorial_builds_the_example():
    paths = [EXAMPLE / "pyproject.toml", *EXAMPLE.glob("*.py"), *EXAMPLE.glob("xbench_example/*.py")]
    assert tutorial_files() == {path.relative_to(EXAMPLE).as_posix(): path.read_text() for path in paths}


def test_the_tutorial_works_up_to_its_install(tmp_path):
    """The commands after it are run by the test of installing."""
    (tmp_path / "xbench_example").mkdir()
    for name in ("xbench_example/centroids.py", "test_centroids.py"):
        (tmp_path / name).write_text(tutorial_files()[name])
    run, check = (
        run_cli(*shlex.split(command)[1:], cwd=tmp_path, env={"XBENCH_MLFLOW": "off"})
        for command in blocks(TUTORIAL, "sh")[:2]
    )
    assert run.returncode == 0, run.stderr
    assert "Centroids" in run.stdout
    assert [line.split()[:2] for line in check.stdout.splitlines()] == [["ok", name] for name in CHECKS]
    assert check.returncode == 0
    subprocess.run([sys.executable, "-m", "pytest", "-q", "test_centroids.py"], cwd=tmp_path, check=True)


def test_the_tutorials_format_reads_its_files(tmp_path):
    names = {"xbench": xbench, "MultiLabelBinarizer": MultiLabelBinarizer}
    exec(next(block for block in blocks(TUTORIAL, "py") if block.startswith("class Tags")), names)
    (tmp_path / "train.tags").write_text("red,fruit|a ripe apple\nred|a brick\nfruit|a pear\n")
    (tmp_path / "test.tags").write_text("fruit|a plum\n")
    assert names["Tags"]().detect(tmp_path)
    dataset = names["Tags"]().read(tmp_path, xbench.ReadOptions())
    assert list(dataset.label_space.names) == ["fruit", "red"] and list(dataset.test.texts) == ["a plum"]
    assert dataset.train.labels.toarray().tolist() == [[1, 1], [0, 1], [1, 0]]


def test_the_tutorial_lists_every_check():
    assert re.findall(r"^\| `([\w-]+)`", TUTORIAL.read_text().partition("### The checks")[2], re.MULTILINE) == [*CHECKS]


def test_the_readmes_figures_are_those_of_the_pages_that_it_cites():
    results = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Results")[2].partition("\n## ")[0]
    cold, warm = (ROOT / "reports/core/README.md").read_text(encoding="utf-8").split("\n### ")[1:3]

    def cells(table, learner):
        [line] = [line for line in table.splitlines() if line.startswith(f"| {learner} ")]
        return [cell.strip(" *") for cell in line.split("|")]

    rows = re.findall(r"^\| \[?`(.+?)`.*? \| (.+) \|$", results, re.MULTILINE)
    assert [learner for learner, _ in rows] == re.findall(r"^\| ([a-z][\w-]+) ", cold, re.MULTILINE)[:5]
    columns = [(cold, "nDCG@5 Mean rank"), (warm, "nDCG@5 Mean rank"), (cold, "PSP@5 Mean rank"), (cold, "Cost Time")]
    for learner, figures in rows:
        expected = [cells(table, learner)[cells(table, "Learner").index(column)] for table, column in columns]
        assert figures.split(" | ") == expected

    _, *claims = results.split("\n- ")
    assert claims
    for claim in claims:
        [page] = re.findall(r"\]\(([^)#]+)", claim)
        cited = re.findall(r"\d+\.\d+", (ROOT / page).read_text(encoding="utf-8"))
        assert set(re.findall(r"\d+\.\d+", claim)) <= set(cited)


def test_the_readmes_python_runs(tmp_path):
    code = blocks(ROOT / "README.md", "python")
    assert code
    (tmp_path / "readme.py").write_text("\n".join(code), encoding="utf-8")
    environment = os.environ | {"XBENCH_MLFLOW": "off"}
    done = subprocess.run([sys.executable, "readme.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("generator", ["docs/generate_learners.py", "docs/generate_api.py"])
def test_a_generated_page_is_current(generator):
    script = runpy.run_path(str(ROOT / generator))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), f"run `python {generator}`"


@pytest.mark.parametrize("page", sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")]), ids=lambda page: page.name)
def test_a_page_links_to_files_that_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
