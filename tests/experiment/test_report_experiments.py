import pytest

from tests.support import ROOT
from xbench.data import catalogue
from xbench.experiment.toml import read_experiment


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("reports/*/*.toml")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_each_experiment_file_names_real_learners_and_parameters(path):
    datasets, variants, settings = read_experiment(path)

    assert variants and (datasets or settings["suite"])
    if path.parent.name == "not-run":
        assert {data.source for data in datasets} <= set(catalogue.names())
