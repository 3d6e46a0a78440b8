"""Folds of whole families, and splits of whole sites."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairconn.errors import InputError, UsageError
from fairconn.models.prediction.splits import family_splits, fuse, labelled_splits, site_splits


@given(st.lists(st.integers(0, 30), min_size=40, max_size=90), st.integers(2, 5), st.integers(0, 99))
def test_folds_are_a_partition_of_whole_families(labels, n_folds, seed):
    families = np.r_[labels, 31 + np.arange(5)]

    splits = family_splits(families, n_folds, 1, seed)

    assert len(splits) == n_folds
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(families)))
    assert sum(len(set(families[split.test])) for split in splits) == len(set(families))


def test_ten_sets_of_sites_give_120_splits_that_test_everybody_36_times():
    sites = np.arange(420) // 20

    splits = site_splits(sites, n_sets=10, held_out=None, seed=0)

    times_tested = np.bincount(np.concatenate([split.test for split in splits]))
    assert len(splits) == 120
    assert (times_tested == 36).all()
    for split in splits:
        assert len(split.test) == 20 * len(set(sites[split.test]))


@pytest.mark.parametrize(("n_sets", "held_out"), [(4, 4), (4, 5), (20, 10)])
def test_a_design_without_training_sites_or_with_too_many_splits_is_refused(n_sets, held_out):
    with pytest.raises(UsageError, match=f"Holding out {held_out} of {n_sets} sets"):
        site_splits(np.arange(20), n_sets, held_out, seed=0)


def test_labels_fuse_through_other_people():
    fused = fuse(np.array([0, 0, 1, 1, 2]), np.array([5, 6, 6, 7, 8]))
    assert fused.tolist() == [0, 0, 0, 0, 1]


def test_fold_labels_that_divide_families_are_refused_with_their_number():
    families = np.array([0, 0, 0, 1, 1, 2, 2])
    labels = np.array([0, 1, 2, 0, 1, 2, 2])
    with pytest.raises(InputError, match="Fold column 1 divides 2 families"):
        labelled_splits([labels], families)
