"""Outer splits, from families and sites alone. Families, sites and labels are integer codes per person."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairconn.errors import InputError, UsageError

MOST_SPLITS = 10_000


class Split(NamedTuple):
    """Everybody who is not tested trains."""

    repeat: int
    fold: int
    test: np.ndarray


def fuse(*labelings: np.ndarray) -> np.ndarray:
    """Codes under which people who share a label in any labeling are together."""
    n_people = len(labelings[0])
    firsts = []
    for labels in labelings:
        _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    people = np.tile(np.arange(n_people), len(labelings))
    links = sparse.coo_array((np.ones(len(people)), (people, np.concatenate(firsts))), (n_people, n_people))
    return sparse.csgraph.connected_components(links, directed=False)[1]


def assign_folds(groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each person's fold. Groups go whole, in random order but large ones first, to the smallest fold."""
    _, inverse, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    large = np.where(sizes > len(groups) / (4 * n_folds), sizes, 0)
    filled, folds = [0] * n_folds, np.empty(len(sizes), int)
    for group in order[np.argsort(-large[order], kind="stable")].tolist():
        folds[group] = smallest = filled.index(min(filled))
        filled[smallest] += int(sizes[group])
    return folds[inverse]


def labelled_splits(labelings: Sequence[np.ndarray], families: np.ndarray) -> list[Split]:
    """One repeat for each labeling of the people into folds."""
    splits = []
    for repeat, labels in enumerate(labelings, 1):
        folds = np.unique(labels)
        if len(folds) < 2:
            raise InputError(f"Fold column {repeat} has only one label. Give at least two folds.")
        if divided := len(np.unique(np.column_stack([families, labels]), axis=0)) - len(np.unique(families)):
            raise InputError(
                f"Fold column {repeat} divides {divided} families (or one person's sessions, or copies of a scan) "
                "between folds, which leaks. Keep each in one fold."
            )
        splits += [Split(repeat, number, np.flatnonzero(labels == fold)) for number, fold in enumerate(folds, 1)]
    return splits


def family_splits(families: np.ndarray, n_folds: int, repeats: int, seed: int) -> list[Split]:
    if (n_families := len(np.unique(families))) < n_folds:
        raise InputError(f"There are {n_families} families for {n_folds} folds. Lower --folds, or check --families.")
    return labelled_splits(
        [assign_folds(families, n_folds, np.random.default_rng([seed, i])) for i in range(repeats)], families
    )


def site_design(n_sites: int, n_sets: int, held_out: int | None) -> tuple[int, int]:
    return min(n_sets, n_sites), held_out or max(1, round(0.3 * min(n_sets, n_sites)))


def site_splits(sites: np.ndarray, n_sets: int, held_out: int | None, seed: int) -> list[Split]:
    """Merge the sites into sets, and test on every choice of `held_out` sets. Each choice is a repeat."""
    if (n_sites := len(np.unique(sites))) < 2:
        raise InputError(
            "--sites needs two sites that no family joins, and there is one. Leave out the families that span sites, "
            "or give the site column under --confounds instead."
        )
    n_sets, held_out = site_design(n_sites, n_sets, held_out)
    if not 0 < comb(n_sets, held_out) * (held_out < n_sets) <= MOST_SPLITS:
        raise UsageError(
            f"Holding out {held_out} of {n_sets} sets of sites must leave some for training, in at most "
            f"{MOST_SPLITS:,} ways. Change --held-out or --folds."
        )
    sets = assign_folds(sites, n_sets, np.random.default_rng(seed))
    choices = combinations(range(n_sets), held_out)
    return [Split(repeat, 1, np.flatnonzero(np.isin(sets, chosen))) for repeat, chosen in enumerate(choices, 1)]
