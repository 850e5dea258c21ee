from xbench_example.centroids import Centroids

from xbench.testing import check_learner


def test_it_conforms():
    check_learner(Centroids())
