import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from xbench.report.analysis import statistics
from xbench.report.analysis.statistics import Terms


def mean_of(values):
    return Terms.of(np.asarray(values, float), np.ones(len(values)))


def skewed_ratio(random, rows, learners=1):
    """Like PSP: skewed denominators, of which each of some equal learners gains 30% on average, on the same rows."""
    possible, ease = random.lognormal(1, 0.8, rows), random.beta(3, 7, rows)
    return [Terms.of(possible * (random.random(rows) < ease), possible) for _ in range(learners)]


@pytest.mark.parametrize("rows", [300, 2500])
def test_intervals_cover_the_truth_95_times_in_100(rows):
    random = np.random.default_rng(0)
    ratios = [skewed_ratio(random, rows)[0] for _ in range(1500)]
    means = [mean_of(random.random(rows) < 0.3) for _ in range(1500)]
    for samples in (ratios, means):
        assert 0.93 <= np.mean([low <= 0.3 <= high for low, high in statistics.intervals(samples)]) <= 0.97


def test_an_interval_of_a_ratio_is_scipys_bootstrap_of_both_terms():
    random = np.random.default_rng(1)
    possible = random.lognormal(1, 1, 3000)
    gained = possible * random.uniform(0.5, 0.7, 3000)  # resampling the numerators alone would be far wider
    low, high = statistics.intervals([Terms.of(gained, possible)])[0]
    theirs = stats.bootstrap(
        (gained, possible),
        lambda top, bottom, axis: top.sum(axis) / bottom.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=2000,
        rng=random,
    ).confidence_interval
    assert (low, high) == pytest.approx(theirs, abs=0.06 * (theirs.high - theirs.low))


def test_sorted_rows_do_not_narrow_an_interval():
    low, high = statistics.intervals([mean_of(np.arange(20_000) < 10_000)])[0]
    assert high - low == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(20_000), rel=0.1)


def test_seeds_that_agree_are_not_counted_as_more_rows():
    one = mean_of(np.random.default_rng(2).random(500))
    alone, thrice = statistics.intervals([one, Terms.mean([one] * 3)])
    assert thrice == pytest.approx(alone)


@pytest.mark.parametrize(("learners", "least"), [(2, 0.035), (6, 0.02)])
def test_equal_learners_are_called_different_5_times_in_100(learners, least):
    random = np.random.default_rng(3)
    smallest = [statistics.adjusted_p_values(skewed_ratio(random, 400, learners)).min() for _ in range(2000)]
    assert least <= np.mean(np.array(smallest) < statistics.ALPHA) <= 0.065


def test_the_test_of_two_means_is_scipys_paired_t_test():
    first, noise = np.random.default_rng(4).random((2, 80))
    second = first + 0.1 * (noise - 0.45)
    p_value = statistics.paired_p_values([mean_of(first), mean_of(second)])[0, 1]
    assert p_value == pytest.approx(stats.ttest_rel(first, second).pvalue, rel=1e-4)


def test_the_interval_of_a_difference_is_paired_whatever_the_number_of_seeds():
    first, noise = np.random.default_rng(5).random((2, 900))
    second = first + 0.1 * noise
    theirs = stats.ttest_rel(second, first).confidence_interval()
    ours = statistics.difference(Terms.mean([mean_of(first)] * 3), mean_of(second))
    assert ours == pytest.approx(theirs, abs=0.06 * (theirs.high - theirs.low))


@pytest.mark.parametrize(
    ("first", "second", "expected"), [([1, 0, 1], [1, 0, 1], 1), ([1], [0], 1), ([1, 1, 1], [0, 0, 0], 0.25)]
)
def test_no_variance_is_no_certainty(first, second, expected):
    assert statistics.paired_p_values([mean_of(first), mean_of(second)])[0, 1] == expected


def test_rows_with_nothing_to_find_score_zero():
    nothing = Terms.of(np.zeros(5), np.zeros(5))
    assert (nothing.value, statistics.intervals([nothing])) == (0, [(0, 0)])


def test_holm_by_hand():
    assert statistics.holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 0.1), max_size=8))
def test_holm_rejects_what_stepping_down_rejects(p_values):
    rejected = 0
    while rejected < len(p_values) and sorted(p_values)[rejected] * (len(p_values) - rejected) < 0.05:
        rejected += 1
    assert np.sum(statistics.holm(np.array(p_values)) < 0.05) == rejected
