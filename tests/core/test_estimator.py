import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, precision_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import xbench
from tests.support import easy_dataset, scores
from xbench_plugins.learners.knn import NearestNeighbours

DATA = easy_dataset()
X, Y, X_TEST, Y_TEST = DATA.train.features, DATA.train.labels, DATA.test.features, DATA.test.labels


def as_texts(features):
    return [" ".join(f"word{column}" for column in row.nonzero()[0]) for row in features.toarray()]


EXCEPTIONS = {
    "check_estimators_empty_data_messages": "rows with no features are valid: their known labels are the evidence",
}


@parametrize_with_checks([xbench.Estimator("knn")], expected_failed_checks=lambda estimator: EXCEPTIONS)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_rows_without_features_are_ranked_by_their_known_labels():
    estimator = xbench.Estimator("co-occurrence", reveal=60).fit(X[:, :0], Y)
    assert estimator.score(X_TEST[:, :0], Y_TEST) > 0.4


def test_an_error_is_negated_so_that_a_search_lowers_it():
    estimator = xbench.Estimator("knn", metric="ECE", k=3).fit(X, Y)
    assert 100 * estimator.score(X_TEST, Y_TEST) == -scores(NearestNeighbours(), DATA, keys=["ECE@3"])[0]["ECE@3"] < 0


@pytest.mark.parametrize("learner", ["knn", NearestNeighbours()], ids=["name", "instance"])
def test_a_grid_search_over_a_pipeline_reaches_the_learners_parameters(learner):
    pipeline = make_pipeline(TfidfVectorizer(), xbench.Estimator(learner))
    grid = {"estimator__learner__neighbours": np.array([20, 400]), "estimator__learner__power": [0]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(as_texts(X), Y)
    by_hand = make_pipeline(TfidfVectorizer(), xbench.Estimator(NearestNeighbours(neighbours=400, power=0)))
    assert search.cv_results_["mean_test_score"][1] == cross_val_score(by_hand, as_texts(X), Y.toarray(), cv=2).mean()
    assert search.score(as_texts(X_TEST), Y_TEST) > 0.6
    assert search.best_estimator_[-1].learner_.neighbours == 20
    assert pipeline[-1].get_params()["learner__neighbours"] == NearestNeighbours().neighbours


@pytest.mark.parametrize("level", [0, 40])
def test_the_score_is_that_of_a_run(level):
    estimator = xbench.Estimator("knn", metric="PSP@5", reveal=level).fit(X, Y)
    assert 100 * estimator.score(X_TEST, Y_TEST) == scores(NearestNeighbours(), DATA, [level])[level]["PSP@5"]


def test_predict_marks_the_top_k_as_scikit_learns_metrics_expect():
    estimator = xbench.Estimator("knn", k=3, metric="P@3").fit(X.toarray(), Y.toarray())
    predicted = estimator.predict(X_TEST.toarray())
    assert (predicted.sum(axis=1) == 3).all()
    assert precision_score(Y_TEST.toarray(), predicted, average="micro") == pytest.approx(
        estimator.score(X_TEST, Y_TEST)
    )


def test_classes_come_back_as_they_were_given_and_an_unseen_one_is_a_miss():
    features, classes = np.tile(np.eye(3), (4, 1)), ["c", "a", "b"] * 4
    estimator = xbench.Estimator("knn").fit(features, classes)
    assert estimator.predict(np.eye(3)).tolist() == ["c", "a", "b"]
    truth = ["c", "a", "aa"]
    assert estimator.score(np.eye(3), truth) == accuracy_score(truth, estimator.predict(np.eye(3)))
    assert cross_val_score(estimator, features, classes, cv=2, scoring="accuracy").tolist() == [1, 1]


def test_a_wrapped_learners_parameters_survive_cloning():
    estimator = xbench.Estimator("rff:learner=knn").set_params(learner__learner__neighbours=7, learner__random_state=3)
    parameters = clone(estimator).get_params()
    assert (parameters["learner__learner__neighbours"], parameters["random_state"]) == (7, 3)
    assert clone(estimator).set_params(**parameters).get_params()["learner__learner__neighbours"] == 7


def test_errors_say_how_to_fix_the_mistake():
    estimator = xbench.Estimator("knn")
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    with pytest.raises(xbench.InputError, match="did you mean 'neighbours'"):
        estimator.set_params(learner__neighbors=3)
    with pytest.raises(xbench.InputError, match="TfidfVectorizer"):
        estimator.fit(as_texts(X), Y)
    for lists_of_labels in ([[1], [2, 3], [4]], [[1, 2], [2, 3], [4, 0]]):
        with pytest.raises(xbench.InputError, match="MultiLabelBinarizer"):
            estimator.fit(np.eye(3), lists_of_labels)


def test_a_single_column_holds_classes():
    features, column = np.tile(np.eye(2), (5, 1)), np.array([[0], [1]] * 5)
    assert xbench.Estimator("knn").fit(features, column).predict(features[:2]).tolist() == [0, 1]


@pytest.mark.parametrize("y", [["a", None, "b"], ["a", np.nan, "b"], np.array([1, np.nan, 2])])
def test_a_missing_class_is_refused(y):
    with pytest.raises(xbench.InputError, match="y has no class in row 1"):
        xbench.Estimator("knn").fit(np.eye(3), y)
