import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

import xbench
from tests.support import easy_dataset, real_dataset, scores
from xbench_plugins.kernels.arrays import to_kernel, to_scipy
from xbench_plugins.kernels.randomness import new_stream
from xbench_plugins.kernels.topk import padded
from xbench_plugins.learners.pdsparse import learner as learner_module
from xbench_plugins.learners.pdsparse.duals import new_duals, project
from xbench_plugins.learners.pdsparse.learner import PDSparse
from xbench_plugins.learners.pdsparse.search import sample_long_lists, search
from xbench_plugins.learners.pdsparse.solver import SearchSettings, Solver
from xbench_plugins.learners.pdsparse.stopping import has_peaked, is_beaten
from xbench_plugins.learners.pdsparse.tables import DENSE, list_weights

# P@1 and PSP@5 of the authors' C++ with its defaults, under the same masks.
AUTHORS_ON_BIBTEX = {0: (58.13, 53.30), 40: (53.44, 54.74), 80: (39.80, 58.03)}


def random_task(rows, features, labels, seed=0, density=0.1, **options):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features)) * (random.random((rows, features)) < density)
    Y = random.random((rows, labels)) < 2 / labels
    return xbench.Task(xbench.Rows(sparse.csr_array(X), Y), xbench.LabelSpace(labels), **options)


def solved(task, passes, l1=0.1):
    solver = Solver(task.train.features, task.train.labels, 1.0, l1, SearchSettings(16, 100, 0, 1))
    solver.solve(passes, 0, task)
    return solver


def dense_duals(solver):
    duals = solver.duals
    A = np.zeros((len(duals.counts), solver.tables.labels))
    for row, (start, size, positives) in enumerate(zip(duals.starts, duals.counts, duals.positives, strict=True)):
        span = slice(start, start + size)
        assert len(set(duals.labels[span])) == size
        A[row, duals.labels[span]] = duals.values[span] * np.where(np.arange(size) < positives, 1, -1)
    return A


def primal(task, W, l1, cost=1.0):
    X, Y = task.train.features.toarray(), task.train.labels.toarray() > 0
    Z = (X @ W)[X.any(axis=1)]
    Y = Y[X.any(axis=1)]
    losses = 1 + np.where(Y, -np.inf, Z).max(axis=1) - np.where(Y, Z, np.inf).min(axis=1)
    return np.square(W).sum() / 2 + l1 * np.abs(W).sum() + cost * losses.clip(0).sum()


def test_bibtex_is_as_accurate_as_the_authors_program():
    found = scores(PDSparse(l1=0.1, passes=50), real_dataset("bibtex"), AUTHORS_ON_BIBTEX)
    for level, (precision, scored) in AUTHORS_ON_BIBTEX.items():
        assert found[level]["P@1"] >= precision - 1.5
        assert found[level]["PSP@5"] >= scored - 1.5


@pytest.mark.parametrize(("name", "authors"), [("bibtex", 62.07), ("delicious", 51.55)])
def test_the_default_is_as_accurate_as_the_authors_program_stopped_on_held_out_rows(name, authors):
    assert scores(PDSparse(), real_dataset(name))[0]["P@1"] >= authors - 1.5


def test_it_keeps_the_passes_that_were_best_on_the_held_out_rows(monkeypatch):
    curve = iter([0.2, 0.5, 0.4, 0.6, 0.6, 0.3, 0.9])
    monkeypatch.setattr(xbench.HoldOut, "score", lambda *arguments: next(curve))
    steps = []
    task = random_task(150, 60, 12, log=lambda step, **values: steps.append(step))
    found = PDSparse(l1=0.2, patience=2, tolerance=0).fit(task).diagnostics()
    assert (found["l1"], found["passes"], steps) == (0.2, 4, [1, 2, 3, 4, 5, 6])
    assert next(curve) == 0.9


@pytest.mark.parametrize(
    ("curve", "peaked"),
    [
        ([0.49, 0.44], False),  # one fall
        ([0.49, 0.40, 0.45], False),  # it is coming back
        ([0.49, 0.40, 0.41], True),
        ([0.49, 0.489, 0.488], False),  # within the noise, so `patience` decides
        ([0.49, 0.4901, 0.4902, 0.4903], True),
    ],
)
def test_when_a_curve_has_peaked(curve, peaked):
    assert has_peaked(curve, patience=3) == peaked


def test_a_larger_penalty_may_start_slowly_and_a_smaller_may_not():
    leader = [0.5, 0.58, 0.6, 0.58]
    assert not is_beaten([0.4], leader, starts_slowly=False)  # the leader was far from its best then too
    assert is_beaten([0.4, 0.55], leader, starts_slowly=False)
    assert not is_beaten([0.4, 0.4], leader, starts_slowly=True)
    assert not is_beaten([0.4, 0.5, 0.57], leader, starts_slowly=True)
    assert not is_beaten([0.4, 0.56, 0.57], leader, starts_slowly=True)  # one small gain does not end a climb
    assert is_beaten([0.4, 0.56, 0.57, 0.57, 0.57], leader, starts_slowly=True)


def test_once_the_first_pass_is_known_to_be_best_other_penalties_get_one_pass(monkeypatch):
    curve = iter([0.42, 0.30, 0.31, 0.44, 0.43])
    monkeypatch.setattr(xbench.HoldOut, "score", lambda *arguments: next(curve))
    tried = []
    task = random_task(150, 60, 12, log=lambda step, tried_l1, **values: tried.append(tried_l1))
    found = PDSparse(tolerance=0).fit(task).diagnostics()
    assert np.array(tried) / tried[0] == pytest.approx([1, 1, 1, 1 / 3, 1 / 9])
    assert (found["l1"], found["passes"]) == (tried[3], 1)


def test_where_the_optimum_ranks_well_a_smaller_penalty_starts_from_the_last(monkeypatch):
    curve = iter([0.40, 0.45, 0.50, 0.50, 0.50, 0.50, 0.53, 0.54, 0.54, 0.541, 0.54])
    monkeypatch.setattr(xbench.HoldOut, "score", lambda *arguments: next(curve))
    tried = []
    task = random_task(150, 60, 12, log=lambda step, tried_l1, **values: tried.append(tried_l1))
    found = PDSparse(tolerance=0).fit(task).diagnostics()
    assert np.array(tried) / tried[0] == pytest.approx([1] * 6 + [1 / 3] * 3 + [1 / 9] * 2)
    assert (found["l1"], found["passes"]) == (tried[6], 8)


def test_a_solver_that_changes_its_penalty_reaches_the_optimum_of_the_new_one():
    task = random_task(150, 60, 12)
    fresh, changed = solved(task, 300, 0.05), solved(task, 20, 0.3)
    changed.change_l1(0.05)
    changed.solve(300, 0, task)
    np.testing.assert_allclose(changed.weights().toarray(), fresh.weights().toarray(), atol=0.02)


def test_the_model_is_the_one_that_scored_best_on_the_held_out_rows(monkeypatch):
    seen, score = [], xbench.HoldOut.score
    monkeypatch.setattr(xbench.HoldOut, "score", lambda *arguments: seen.append(score(*arguments)) or seen[-1])
    task = xbench.Task.of(easy_dataset(rows=1000, topics=30))
    assert score(task.hold_out(0.1), PDSparse(l1=0.1).fit(task), "nDCG@5") == max(seen) > min(seen)


def test_on_many_rows_the_penalty_is_chosen_on_a_sample_and_the_model_is_fitted_on_all(monkeypatch):
    task = xbench.Task.of(easy_dataset())
    monkeypatch.setattr(learner_module, "_MAX_ENTRIES_FOR_L1", task.train.features.nnz // 4)
    chosen = PDSparse().fit(task)
    assert (PDSparse(l1=chosen.diagnostics()["l1"]).fit(task).weights_ != chosen.weights_).nnz == 0
    in_first_penalties = chosen.diagnostics()["l1"] / (0.3 * np.sqrt(np.mean(task.train.features.data**2)))
    steps = np.log(in_first_penalties / np.sqrt(4)) / np.log(3)  # the sample is a quarter of the rows
    assert steps == pytest.approx(round(steps), abs=0.03)


def test_the_last_phase_starts_from_the_chosen_model():
    task = xbench.Task.of(easy_dataset())
    chosen, refitted = (PDSparse(refit_passes=passes).fit(task).weights_.toarray() for passes in (0, 2))
    assert not refitted[chosen == 0].any() and not np.allclose(refitted, chosen)


def test_nothing_is_held_out_when_both_settings_are_given(monkeypatch):
    task = random_task(150, 60, 12)
    monkeypatch.delattr(xbench.Task, "hold_out")
    assert (PDSparse(l1=0.1, passes=4, tolerance=0).fit(task).weights_ != solved(task, 4).weights()).nnz == 0


def test_the_chosen_penalty_follows_the_scale_of_the_features():
    train = easy_dataset().train
    small, large = (
        PDSparse(passes=3).fit(xbench.Task.from_arrays(train.features * s, train.labels)) for s in (1e-4, 1)
    )
    assert small.diagnostics()["l1"] < 0.01 * large.diagnostics()["l1"]
    assert small.weights_.nnz > 0 and small.diagnostics()["passes"] <= 3


@given(st.integers(1, 5), st.integers(1, 8), st.sampled_from([0.1, 1.0, 50.0]), st.integers(0, 999))
def test_the_projection_is_the_nearest_feasible_point(positives, negatives, cost, seed):
    target = np.random.default_rng(seed).normal(size=positives + negatives).round(1)  # rounded, to make ties
    left = (np.arange(len(target)) < positives).astype(float)
    nearest = optimize.minimize(
        lambda point: np.square(point - target).sum(),
        np.zeros(len(target)),
        jac=lambda point: 2 * (point - target),
        method="SLSQP",
        bounds=[(0, None)] * len(target),
        constraints=[optimize.LinearConstraint(2 * left - 1, 0, 0), optimize.LinearConstraint(left, ub=cost)],
        tol=1e-12,
    )
    point = target.copy()
    project(point, positives, cost, np.empty_like(point))
    np.testing.assert_allclose(point, nearest.x, atol=1e-5)


@pytest.mark.parametrize(("labels", "l1"), [(10, 0.1), (1500, 0.02), (6000, 0.0)])
def test_the_duals_stay_feasible_and_the_weights_stay_their_soft_threshold(labels, l1):
    task = random_task(600, 80, labels, density=np.geomspace(0.01, 0.8, 80))
    solver = solved(task, 4, l1)
    A, Y = dense_duals(solver), task.train.labels.toarray() > 0
    assert (A[Y] >= 0).all() and (A[~Y] <= 0).all()
    np.testing.assert_allclose(A.sum(axis=1), 0, atol=1e-5)
    assert (A * Y).sum(axis=1).max() <= 1 + 1e-5
    V = task.train.features.T @ A
    np.testing.assert_allclose(solver.weights().toarray(), np.sign(V) * (np.abs(V) - l1).clip(0), atol=1e-5)
    assert solver.summary()["k_A"] == pytest.approx(np.count_nonzero(A) / len(solver.rows))
    dense = solver.tables.buckets == DENSE
    assert dense.any() and (labels == 10 or not dense.all())


@pytest.mark.parametrize("labels", [12, 400])
def test_it_stops_on_the_true_duality_gap(labels):
    log = []
    task = random_task(150, 60, labels, log=lambda step, **values: log.append(values))
    learner = PDSparse(l1=0.1, passes=500, tolerance=0.002).fit(task)
    report, objective = learner.diagnostics(), primal(task, learner.weights_.toarray(), 0.1)
    assert report["passes"] == len(log) < 500
    assert report["duality_gap"] <= 0.002 < log[-2]["duality_gap"]
    assert report["duality_gap"] == pytest.approx(1 - log[-1]["dual_objective"] / objective, abs=1e-5)
    assert report["k_W"] == learner.weights_.nnz / 60
    assert (np.diff([values["dual_objective"] for values in log]) > -1e-4).all()


@pytest.mark.parametrize(("labels", "l1"), [(6, 0.01), (12, 0.5), (400, 0.1)])
def test_the_last_phase_solves_on_the_support_without_the_penalty(labels, l1):
    task = random_task(150, 60, labels)
    solver = solved(task, 30, l1)
    support = solver.weights().toarray() != 0
    solver.fix_support()
    solver.solve(3000, 0.005, task)
    W, A = solver.weights().toarray(), dense_duals(solver)
    np.testing.assert_allclose(W, support * (task.train.features.T @ A), atol=1e-4)
    assert A.clip(0).sum() - np.square(W).sum() / 2 >= 0.994 * primal(task, W, 0)


def test_the_learner_runs_the_last_phase_when_asked():
    task = random_task(150, 60, 12)
    penalised, refitted = (PDSparse(l1=0.5, passes=9, refit_passes=passes).fit(task) for passes in (0, 7))
    assert refitted.diagnostics()["passes"] == 16
    assert primal(task, refitted.weights_.toarray(), 0) < primal(task, penalised.weights_.toarray(), 0)


@pytest.mark.parametrize("density", [0.002, 0.3])
def test_a_full_search_finds_the_best_inactive_labels(density):
    task = random_task(50, 60, 3000, density=0.4)
    X, Y = task.train.features, task.train.labels
    W = sparse.random_array((60, 3000), density=density, rng=0, dtype=np.float32)
    found, best = padded(50, 3)
    rows = np.arange(50, dtype=np.int32)
    search(to_kernel(X), to_kernel(W), new_duals(to_kernel(Y)), rows, 60, new_stream(0, 0), found, best)
    expected = xbench.Ranking.from_scores(np.where(Y.toarray(), -np.inf, (X @ W).toarray()), 3)
    assert np.array_equal(np.sort(found), np.sort(expected.labels))


def test_a_sampled_search_scores_without_bias():
    X = sparse.csr_array(np.linspace(0.1, 2, 40)[None, :], dtype=np.float32)
    W = np.zeros((40, 1000), np.float32)
    W[:, 1:200], W[:, 7] = 1e-3, np.linspace(3, 1, 40)
    found, best = padded(2000, 1)
    duals, rows = new_duals(to_kernel(sparse.csr_array(np.eye(1, 1000)))), np.zeros(2000, np.int32)
    search(to_kernel(X), to_kernel(sparse.csr_array(W)), duals, rows, 4, new_stream(0, 0), found, best)
    assert (found == 7).all() and best.std() > 1
    assert best.mean() == pytest.approx((X @ W)[0, 7], rel=0.01)


def test_sampling_the_lists_keeps_short_lists_and_large_weights():
    W = np.zeros((2, 1000), np.float32)
    W[0, :20], W[1, :500], W[1, 300] = 1, 0.01, -5
    thin = to_scipy(sample_long_lists(to_kernel(sparse.csr_array(W)), 20, new_stream(0, 0))).toarray()
    assert np.array_equal(thin[0], W[0]) and thin[1, 300] == -5
    assert 5 < np.count_nonzero(thin[1]) <= 20


def test_a_costly_search_adds_more_labels_at_a_time():
    task = random_task(3000, 4, 4000, density=1.0)
    solver = Solver(task.train.features, task.train.labels, 1.0, 0.0, SearchSettings(1000, 6, 0, 1))
    assert solver.added == 2
    solver.solve(3, 0, task)
    assert solver.added == 6


def test_memory_grows_with_the_non_zeros_and_not_with_features_times_labels():
    X = sparse.random_array((300, 200_000), density=5e-5, rng=0, format="csr")
    Y = sparse.random_array((300, 1_000_000), density=2e-6, rng=1, format="csr") > 0
    solver = solved(xbench.Task.from_arrays(X, Y), 3)
    assert solver.tables.free[0] < 100 * X.nnz


def test_after_a_pass_only_the_entries_near_or_above_the_penalty_are_stored():
    task = random_task(600, 80, 1500)
    solver = solved(task, 3, l1=0.1)
    V = task.train.features.T @ dense_duals(solver)
    stored = to_scipy(list_weights(solver.tables, np.float32(0), 0)).toarray()
    np.testing.assert_allclose(stored, V * (np.abs(V) > 0.05), atol=1e-5)
    assert solver.weights().nnz < np.count_nonzero(stored) < np.count_nonzero(np.abs(V) > 1e-4)


def test_threads_do_not_change_the_model_but_the_seed_does():
    task = random_task(2500, 100, 2000)
    one, three, other = (
        PDSparse(l1=0.1, passes=3, samples=2, **options).fit(task).weights_
        for options in ({}, {"n_jobs": 3}, {"random_state": 1})
    )
    assert (one != three).nnz == 0 < (one != other).nnz


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1e30])
def test_features_of_any_scale_give_finite_weights(scale):
    train = easy_dataset().train
    learner = PDSparse(l1=0, passes=5).fit(xbench.Task.from_arrays(train.features * scale, train.labels))
    assert np.isfinite(learner.weights_.data).all() and np.isfinite(list(learner.diagnostics().values())).all()
