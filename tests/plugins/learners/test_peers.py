import json
import sys

import numpy as np
import pytest
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

import xbench
from tests.support import easy_dataset, real_dataset, scores
from xbench.specs.parse import build_learner

EASY = easy_dataset(rows=120, test_rows=30, topics=4)
OWN_CLASSIFIER = """
from sklearn.linear_model import RidgeClassifier

class Mine(RidgeClassifier):
    pass
"""


def fitted(spec):
    return build_learner(spec).fit(xbench.Task(EASY.train, EASY.label_space))


# P@1 of the packages called directly. The label trees do not repeat exactly.
@pytest.mark.parametrize(
    ("name", "level", "expected"), [("napkinxc", 0, 62.50), ("omikuji", 0, 63.70), ("implicit", 40, 14.12)]
)
def test_an_adapter_scores_what_its_package_does_on_bibtex(name, level, expected):
    assert scores(build_learner(name), real_dataset("bibtex"), [level])[level]["P@1"] == pytest.approx(expected, abs=2)


def test_bonsai_reaches_the_package(tmp_path):
    import omikuji

    settings = build_learner("omikuji:style=bonsai,trees=2")._settings(omikuji)
    assert (settings.cluster_k, settings.cluster_balanced, settings.max_depth) == (100, False, 3)
    fitted("omikuji:trees=3").save(tmp_path)
    (learner := fitted("omikuji:style=bonsai,trees=2")).save(tmp_path)
    assert type(learner).load(tmp_path).model_.n_trees == 2


def test_omikuji_keeps_off_standard_output(capfd, tmp_path):
    (learner := fitted("omikuji")).save(tmp_path)
    type(learner).load(tmp_path).rank(EASY.test, 3)
    assert capfd.readouterr().out == ""


def test_sklearn_ranks_as_one_vs_rest_does():
    reference = OneVsRestClassifier(LinearSVC(C=0.5, dual=False)).fit(EASY.train.features, EASY.train.labels.toarray())
    expected = xbench.Ranking.from_scores(reference.decision_function(EASY.test.features), 5)
    ranking = fitted("sklearn:estimator=sklearn.svm.LinearSVC,settings=C=0.5;dual=false").rank(EASY.test, 5)
    assert np.array_equal(ranking.labels, expected.labels)
    assert np.allclose(ranking.scores, expected.scores)


def test_sklearn_gives_dense_features_to_a_classifier_that_needs_them():
    assert scores(build_learner("sklearn:estimator=sklearn.naive_bayes.GaussianNB"), EASY)[0]["P@1"] > 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("estimator=sklearn.svm.LinearSVX", "there is no sklearn.svm.LinearSVX"),
        ("estimator=LinearSVC", "whole import path"),
        ("estimator=sklearn.linear_model.Ridge", "not a classifier"),
        ("estimator=pathlib.Path", "not a classifier"),
        ("settings=D=1", "unexpected keyword argument 'D'"),
        ("settings=C", "'C' is not a setting"),
    ],
)
def test_sklearn_refuses_a_wrong_estimator(settings, message):
    with pytest.raises(xbench.InputError, match=message):
        fitted(f"sklearn:{settings}")


@pytest.mark.parametrize("package", ["napkinxc", "omikuji", "implicit"])
def test_a_missing_package_is_a_skip_with_the_install_command(package, monkeypatch):
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(xbench.Unsupported, match=f"`pip install {package}`"):
        fitted(package)


def test_loading_imports_nothing_that_the_files_name_until_it_is_trusted(tmp_path, monkeypatch):
    (tmp_path / "own_classifier.py").write_text(OWN_CLASSIFIER)
    monkeypatch.syspath_prepend(tmp_path)
    (learner := fitted("sklearn:estimator=own_classifier.Mine")).save(tmp_path / "saved")
    assert "own_classifier.Mine" in json.loads((tmp_path / "saved/learner.json").read_text())["parameters"].values()
    del sys.modules["own_classifier"]

    with pytest.raises(xbench.InputError, match=r"XBENCH_TRUST=own_classifier\.Mine"):
        type(learner).load(tmp_path / "saved")
    assert "own_classifier" not in sys.modules

    monkeypatch.setenv("XBENCH_TRUST", "own_classifier.Mine")
    loaded = type(learner).load(tmp_path / "saved")
    assert np.array_equal(loaded.rank(EASY.test, 5).labels, learner.rank(EASY.test, 5).labels)


@pytest.mark.parametrize("name", ["napkinxc", "omikuji", "sklearn"])
def test_a_model_that_has_lost_its_files_is_refused(name, tmp_path):
    (learner := fitted(name)).save(tmp_path)
    (tmp_path / "model").rename(tmp_path / "elsewhere")
    with pytest.raises(xbench.InputError, match="damaged"):
        type(learner).load(tmp_path)
