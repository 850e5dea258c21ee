import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import coverage
from xbench.report.analysis import statistics
from xbench.report.analysis.statistics import Terms


def terms_of(numerators, denominators=None, groups=None):
    rows = len(numerators)
    denominators = np.ones(rows) if denominators is None else denominators
    return Terms.of(np.asarray(numerators, float), denominators, statistics.blocks(rows, groups))


def p_value(first, second):
    return statistics.paired_p_values([first, second])[0, 1]


@pytest.mark.parametrize("design", ["50 groups of 5", "50 unequal groups"])
def test_intervals_cover_and_tests_keep_their_level(design):
    """The bounds allow for the noise of so few trials; benchmarks/coverage.py runs more."""
    for covered, different in coverage.simulate(coverage.DESIGNS[design], 600).values():
        assert 0.925 <= covered <= 0.975 and 0.025 <= different <= 0.075


def test_six_equal_learners_are_told_apart_at_most_5_times_in_100():
    random = np.random.default_rng(3)
    smallest = []
    for _ in range(500):
        possible, ease = random.lognormal(1, 0.8, 200), random.beta(3, 7, 200)
        column = [terms_of(possible * (random.random(200) < ease), possible) for _ in range(6)]
        smallest.append(statistics.adjusted_p_values(column).min())
    assert 0.015 <= np.mean(np.array(smallest) < statistics.ALPHA) <= 0.07


def test_an_interval_of_a_ratio_is_near_scipys_bootstrap_of_both_terms():
    random = np.random.default_rng(1)
    possible = random.lognormal(1, 1, 3000)
    gained = possible * random.uniform(0.5, 0.7, 3000)  # resampling the numerators alone would be far wider
    theirs = stats.bootstrap(
        (gained, possible),
        lambda top, bottom, axis: top.sum(axis) / bottom.sum(axis),
        paired=True,
        n_resamples=2000,
        rng=random,
    ).confidence_interval
    ours = statistics.interval(terms_of(gained, possible))
    assert ours == pytest.approx(theirs, abs=0.06 * (theirs.high - theirs.low))


def test_equal_groups_give_scipys_t_interval_of_their_means():
    values = np.random.default_rng(0).normal(size=(60, 1)) + np.random.default_rng(1).normal(size=(60, 7))
    ours = statistics.interval(terms_of(values.ravel(), groups=np.repeat(np.arange(60) * 3, 7)))
    assert ours == pytest.approx(stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval())


def test_sorted_rows_do_not_narrow_an_interval():
    low, high = statistics.interval(terms_of(np.arange(20_000) < 10_000))
    assert high - low == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(20_000), rel=0.1)


def test_blocks_never_split_a_group():
    groups = np.random.default_rng(0).integers(5000, size=20_000)
    blocks = statistics.blocks(len(groups), groups)
    assert blocks.max() + 1 == statistics.MAX_BLOCKS and len(set(zip(groups, blocks, strict=True))) == len(set(groups))


def test_no_hit_at_all_gives_the_exact_binomial_interval():
    theirs = stats.binomtest(0, 40).proportion_ci()
    assert statistics.interval(terms_of(np.zeros(40))) == pytest.approx(theirs)
    assert statistics.interval(terms_of(np.ones(40))) == pytest.approx((1 - theirs.high, 1))


def test_seeds_that_agree_are_not_counted_as_more_rows():
    one = terms_of(np.random.default_rng(2).random(500))
    assert statistics.interval(Terms.mean([one] * 3)) == pytest.approx(statistics.interval(one))


def test_the_interval_of_a_difference_is_scipys_paired_one_whatever_the_number_of_seeds():
    first, noise = np.random.default_rng(5).random((2, 900))
    second = first + 0.1 * noise
    ours = statistics.difference(Terms.mean([terms_of(first)] * 3), terms_of(second))
    assert ours == pytest.approx(stats.ttest_rel(second, first).confidence_interval())


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (1, 0), (4, 0), (5, 0), (6, 0), (7, 1), (7, 3), (14, 0)])
def test_where_few_rows_differ_the_test_is_mcnemars_exact_one(wins, losses):
    first = np.arange(5000) % 2
    second = first.copy()
    second[: 2 * wins : 2], second[1 : 2 * losses : 2] = 1, 0
    exact = stats.binomtest(wins, wins + losses).pvalue if wins else 1
    assert p_value(terms_of(first), terms_of(second)) == pytest.approx(exact, abs=1e-4)


def test_the_test_of_unequal_groups_is_that_of_all_their_sign_flips():
    random = np.random.default_rng(6)
    groups = np.repeat(np.arange(10), [1, 1, 2, 2, 3, 5, 8, 20, 40, 90])
    first, second = random.random((2, len(groups))) + np.array([[0], [0.05]])
    differences = np.bincount(groups, second - first)
    flipped = np.array(list(itertools.product([-1, 1], repeat=10))) @ differences
    exact = np.mean(np.abs(flipped) >= abs(differences.sum()) - 1e-12)
    assert p_value(terms_of(first, groups=groups), terms_of(second, groups=groups)) == pytest.approx(exact)


def test_the_test_of_more_groups_is_scipys_permutation_test():
    random = np.random.default_rng(8)
    groups = np.repeat(np.arange(40), np.ceil(random.lognormal(1, 1.5, 40)).astype(int))
    first, second = random.random((2, len(groups))) + np.array([[0], [0.03]])
    theirs = stats.permutation_test([np.bincount(groups, second - first)], np.sum, permutation_type="samples", rng=0)
    ours = p_value(terms_of(first, groups=groups), terms_of(second, groups=groups))
    assert ours == pytest.approx(theirs.pvalue, abs=0.025)


def test_the_test_of_many_rows_is_near_scipys_paired_t_test():
    first, noise = np.random.default_rng(4).random((2, 800))
    second = first + 0.1 * (noise - 0.48)
    assert p_value(terms_of(first), terms_of(second)) == pytest.approx(stats.ttest_rel(first, second).pvalue, rel=0.05)


def test_the_jackknife_of_a_ratio_gives_back_its_terms():
    random = np.random.default_rng(7)
    bottom = random.integers(1, 30, 50).astype(float)
    top = bottom * random.random(50)
    without = (top.sum() - top) / (bottom.sum() - bottom)
    assert Terms.of_jackknife(top.sum() / bottom.sum(), without, bottom).numerators == pytest.approx(top)


def test_rows_with_nothing_to_find_cannot_be_tested():
    nothing = terms_of(np.zeros(5), np.zeros(5))
    assert (nothing.value, nothing.is_testable) == (0, False)


def test_holm_by_hand():
    assert statistics.holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 0.1), max_size=8))
def test_holm_rejects_what_stepping_down_rejects(p_values):
    rejected = 0
    while rejected < len(p_values) and sorted(p_values)[rejected] * (len(p_values) - rejected) < 0.05:
        rejected += 1
    assert np.sum(statistics.holm(np.array(p_values)) < 0.05) == rejected
