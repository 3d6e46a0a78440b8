"""The outer splits, which are made from families and sites alone.

Families, sites and labels are arrays with one integer code for each person.
"""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairconn.errors import InputError, UsageError

MOST_SPLITS = 10_000

# A group is large if fewer than this many of its size would fill a fold.
_GROUPS_PER_FOLD = 4
# By default, each split tests on this share of the sets of sites.
_HELD_OUT_SHARE = 0.3


class Split(NamedTuple):
    """One test fold. Everybody else trains, but for the relatives of those who are tested.

    Attributes
    ----------
    repeat, fold : int
        Both count from 1.
    test : ndarray of int
        The rows of the test people.
    """

    repeat: int
    fold: int
    test: np.ndarray


class SiteDesign(NamedTuple):
    """The number of sets that the sites are merged into, and how many of them each split tests on."""

    n_sets: int
    held_out: int


def fuse(*labelings: np.ndarray) -> np.ndarray:
    """Return codes under which people who share a label in any labeling are together, also through others."""
    n_people = len(labelings[0])
    # Link each person to the first person with their label. The codes are the components of that graph.
    first_with_label = []
    for labels in labelings:
        _, first, label_of = np.unique(labels, return_index=True, return_inverse=True)
        first_with_label.append(first[label_of])
    people = np.tile(np.arange(n_people), len(labelings))
    return link(n_people, people, np.concatenate(first_with_label))


def link(n_people: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return codes under which each of some people is together with their partner in `second`, also through others."""
    links = sparse.coo_array((np.ones(len(first)), (first, second)), (n_people, n_people))
    _, components = sparse.csgraph.connected_components(links, directed=False)
    return components


def rows_to_train_on(split: Split, families: np.ndarray) -> np.ndarray:
    """Return the rows of everybody who is neither tested nor related to somebody who is.

    Random folds hold whole families. A held-out site may have people whose relatives were scanned elsewhere.
    """
    is_tested = np.zeros(families.max() + 1, bool)
    is_tested[families[split.test]] = True
    return np.flatnonzero(~is_tested[families])


def assign_folds(groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Return each person's fold, from 0, with every group whole and the folds of nearly equal size.

    Each group in turn joins the smallest fold. The large groups go first, largest first, and the others
    follow in random order.
    """
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    is_large = sizes > len(groups) / (_GROUPS_PER_FOLD * n_folds)
    priority = np.where(is_large, sizes, 0)
    random_order = rng.permutation(len(sizes))
    order = random_order[np.argsort(-priority[random_order], kind="stable")]

    fold_sizes = [0] * n_folds
    fold_of_group = np.empty(len(sizes), int)
    for group in order.tolist():
        smallest = fold_sizes.index(min(fold_sizes))
        fold_of_group[group] = smallest
        fold_sizes[smallest] += int(sizes[group])
    return fold_of_group[group_of]


def labelled_splits(labelings: Sequence[np.ndarray], families: np.ndarray) -> list[Split]:
    """Return one repeat for each labeling of the people into folds, and refuse one that divides a family."""
    splits = []
    for repeat, labels in enumerate(labelings, start=1):
        _check_labels(labels, families, repeat)
        for fold, label in enumerate(np.unique(labels), start=1):
            splits.append(Split(repeat, fold, np.flatnonzero(labels == label)))
    return splits


def _check_labels(labels: np.ndarray, families: np.ndarray, repeat: int) -> None:
    if len(np.unique(labels)) < 2:
        raise InputError(f"Fold column {repeat} has only one label. Give at least two folds.")
    family_and_fold = np.unique(np.column_stack([families, labels]), axis=0)
    _, folds_per_family = np.unique(family_and_fold[:, 0], return_counts=True)
    n_divided = np.count_nonzero(folds_per_family > 1)
    if n_divided:
        raise InputError(
            f"Fold column {repeat} divides {n_divided} families (or one person's sessions, or copies of a scan) "
            "between folds, which leaks. Keep each in one fold."
        )


def family_splits(families: np.ndarray, n_folds: int, repeats: int, seed: int) -> list[Split]:
    """Divide the families into folds at random, anew for each repeat."""
    n_families = len(np.unique(families))
    if n_families < n_folds:
        raise InputError(f"There are {n_families} families for {n_folds} folds. Lower --folds, or check --families.")
    labelings = [assign_folds(families, n_folds, np.random.default_rng([seed, repeat])) for repeat in range(repeats)]
    return labelled_splits(labelings, families)


def site_design(n_sites: int, n_sets: int, held_out: int | None) -> SiteDesign:
    """Return the design that these settings give. There are no more sets than sites."""
    n_sets = min(n_sets, n_sites)
    if not held_out:
        held_out = max(1, round(_HELD_OUT_SHARE * n_sets))
    return SiteDesign(n_sets, held_out)


def site_splits(sites: np.ndarray, n_sets: int, held_out: int | None, seed: int) -> list[Split]:
    """Merge the sites into sets, and test on every choice of `held_out` sets. Each choice is a repeat."""
    n_sites = len(np.unique(sites))
    if n_sites < 2:
        raise InputError("--sites needs two sites, and there is one. Leave out --sites, or check its column.")
    n_sets, held_out = site_design(n_sites, n_sets, held_out)
    if held_out >= n_sets or comb(n_sets, held_out) > MOST_SPLITS:
        raise UsageError(
            f"Holding out {held_out} of {n_sets} sets of sites must leave some for training, in at most "
            f"{MOST_SPLITS:,} ways. Change --held-out or --folds."
        )
    set_of_person = assign_folds(sites, n_sets, np.random.default_rng(seed))
    splits = []
    for repeat, tested_sets in enumerate(combinations(range(n_sets), held_out), start=1):
        splits.append(Split(repeat, fold=1, test=np.flatnonzero(np.isin(set_of_person, tested_sets))))
    return splits
