from dataclasses import replace

import pytest

import xbench
from tests.support import easy_dataset
from xbench.dataset import label_counts

WHOLE = easy_dataset(label_names=[f"topic {label}" for label in range(40)])


def held_out(share, **options):
    counts = label_counts(xbench.load_dataset(WHOLE, unseen_labels=share, **options).train.labels)
    return {label for label, count in enumerate(counts) if not count}


def test_a_share_of_the_labels_leaves_training_and_validation_but_not_the_test_rows():
    dataset = xbench.load_dataset(replace(WHOLE, validation=WHOLE.test), unseen_labels=0.25)
    unseen = sorted(held_out(0.25))
    assert len(unseen) == 10 and dataset.fingerprint != WHOLE.fingerprint
    for rows, before in ((dataset.train, WHOLE.train), (dataset.validation, WHOLE.test)):
        expected = before.labels.toarray()
        expected[:, unseen] = 0
        assert rows.labels.toarray().tolist() == expected.tolist()
    assert (dataset.test.labels != WHOLE.test.labels).nnz == 0


def test_the_choice_depends_on_the_seed_and_grows_with_the_share():
    assert held_out(0.1) < held_out(0.25) != held_out(0.25, split_seed=1)


def test_labels_with_no_text_and_a_share_of_nothing_are_refused():
    with pytest.raises(xbench.InputError, match="no text for its labels"):
        xbench.load_dataset(easy_dataset(), unseen_labels=0.2)
    with pytest.raises(xbench.InputError, match="would hold out 0 of 40"):
        held_out(0.001)
