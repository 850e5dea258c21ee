import numpy as np
import pytest

from xbench_plugins.learners.selection import climb


@pytest.mark.parametrize(
    ("peak", "tried"), [(8, [8, 16, 4]), (32, [8, 16, 32, 64]), (2, [8, 16, 4, 2, 1]), (1e6, [8, 16, 32, 64])]
)
def test_it_climbs_towards_the_peak_and_tries_no_value_twice(peak, tried):
    seen = []

    def score(value):
        seen.append(value)
        return 30 - abs(np.log2(value / peak))

    assert climb(score, 8, 2, max_steps=3) == min(peak, 64)
    assert seen == tried


def test_a_negligible_gain_is_not_followed():
    assert climb(lambda value: 1 + value * 1e-6, 8, 2, max_steps=3) == 8


def test_only_the_steps_that_multiply_must_gain_more():
    assert climb(lambda value: value**0.01, 8, 2, max_steps=3, min_gain=0.01) == 8
    assert climb(lambda value: value**-0.01, 8, 2, max_steps=3, min_gain=0.01) == 1
