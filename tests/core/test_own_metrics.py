import pytest

import xbench
from tests.support import ROOT, easy_dataset
from tests.test_docs import blocks
from xbench.scoring import lower_is_better, metric_keys
from xbench_plugins.metrics import xbench_metrics
from xbench_plugins.metrics.plain import Recall

DATA = easy_dataset()
SOURCE = """
import xbench

class Misses(xbench.Metric):
    lower_is_better = True

    def value(self, outcome, k):
        return 1 - outcome.hits[:, :k].mean()

class Empty(xbench.Metric):
    pass

class Other:
    pass
"""


class Constant(xbench.Metric):
    def __init__(self, constant=0.25):
        self.constant = constant

    def value(self, outcome, k):
        return self.constant


class P(Constant):
    pass


@pytest.fixture
def file(tmp_path):
    (tmp_path / "my metrics.py").write_text(SOURCE)
    return tmp_path / "my metrics.py"


def test_a_metric_in_a_file_is_scored_under_its_class_name(file):
    found = xbench.evaluate(DATA.test.labels, DATA, metrics=["P", f"{file}:Misses", f"{file}:Misses@2"], k=5)
    assert list(found) == ["P@5", "Misses@5", "Misses@2"]
    assert found["Misses@5"] == pytest.approx(1 - found["P@5"])
    assert lower_is_better("Misses@5")


def test_a_metric_may_be_a_class_or_an_instance():
    assert xbench.evaluate(DATA.test.labels, DATA, metrics=Constant, k=1) == {"Constant@1": 0.25}
    assert xbench.evaluate(DATA.test.labels, DATA, metrics=[Constant(0.5)], k=1) == {"Constant@1": 0.5}
    assert metric_keys([Recall], [3]) == ["R@3"]


def test_a_mistake_is_refused_before_anything_is_scored(file):
    for metrics, cause in [
        ([str(file)], "say which class"),
        ([f"{file}:Mises"], "did you mean 'Misses'"),
        ([f"{file}:Other"], "not a metric"),
        ([f"{file}:Empty"], "computes nothing"),
        ([P], "two metrics are called P"),
        ([Constant(0.1), Constant(0.2)], "two metrics are called Constant"),
    ]:
        with pytest.raises(xbench.InputError, match=cause):
            metric_keys(metrics, [1])


def test_the_example_in_the_docs_counts_the_rows_without_a_hit(tmp_path):
    (tmp_path / "misses.py").write_text(blocks(ROOT / "docs/metrics.md", "python")[0])
    found = xbench.evaluate(
        DATA.train.labels[: len(DATA.test)], DATA, metrics=["P", f"{tmp_path}/misses.py:Missed"], k=1
    )
    assert 0 < found["Missed@1"] == pytest.approx(1 - found["P@1"])


def test_the_docs_name_every_metric():
    page = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    assert [name for name in xbench_metrics() if f"`{name}`" not in page] == []
