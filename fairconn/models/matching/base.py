"""What the matching methods share: the people to match, the result, and the assignment of partners."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from fairconn.errors import InputError

MOST_CANDIDATE_PAIRS = 200_000_000
# The stratum of somebody who is to be paired with nobody, and the fold of somebody who was not tested.
NO_STRATUM = -1
NOT_TESTED = -1
# The assignment holds two copies of the costs, as float64.
_BYTES_PER_PAIR = 16
# A forbidden pair costs slightly more than the limit, so that an allowed pair at the limit is preferred to it.
_JUST_OVER = 1 + 1e-9


class Stratum(NamedTuple):
    """The people among whom pairs may be made, as positions in the pool."""

    focal: np.ndarray
    reference: np.ndarray


class Pairing(NamedTuple):
    """Pairs of people, as positions in the pool: ``focal[i]`` is the partner of ``reference[i]``."""

    focal: np.ndarray
    reference: np.ndarray

    @classmethod
    def join(cls, pairings: Sequence[Pairing]) -> Pairing:
        """Put the pairs of several pairings, or of none, one after another."""
        if not pairings:
            return NO_PAIRS
        return cls(
            focal=np.concatenate([pairing.focal for pairing in pairings]),
            reference=np.concatenate([pairing.reference for pairing in pairings]),
        )

    def differences(self, values: np.ndarray) -> np.ndarray:
        """Subtract each reference member's row of (n_people, n_variables) values from their partner's."""
        return values[self.focal] - values[self.reference]


NO_PAIRS = Pairing(np.empty(0, int), np.empty(0, int))


@dataclass(frozen=True)
class Pool:
    """The people of two groups who have one target.

    Attributes
    ----------
    focal : boolean array of shape (n_people,)
        True in the focal group, and False in the reference group.
    numeric : array of shape (n_people, n_quantities)
        The z-scores of the quantities to match on, with the target last.
    categories : array of shape (n_people, n_levels)
        1 where a person has a level of a category, and 0 elsewhere. The sites are not among them.
    strata : array of shape (n_people,)
        One integer for each combination of the categories and the site.
    sites : array of shape (n_people,)
        One integer for each site.
    folds : callable
        Returns each person's test fold as (n_repeats, n_people), or `NOT_TESTED`. Few methods need the folds, so
        they are worked out on demand.
    """

    focal: np.ndarray
    numeric: np.ndarray
    categories: np.ndarray
    strata: np.ndarray
    sites: np.ndarray
    folds: Callable[[], np.ndarray]

    @property
    def target(self) -> np.ndarray:
        """The target's z-scores."""
        return self.numeric[:, -1]

    def within_caliper(self, stratum: Stratum, caliper: float) -> np.ndarray:
        """Say, as (n_focal, n_reference), whether two people are at most `caliper` SDs apart on the target."""
        return np.abs(self.target[stratum.focal, None] - self.target[stratum.reference]) <= caliper

    def stratify(self, codes: np.ndarray) -> Iterator[Stratum]:
        """Yield the people who share a code, wherever both groups are among them. `NO_STRATUM` is left out."""
        order = np.argsort(codes, kind="stable")
        starts = np.flatnonzero(np.diff(codes[order])) + 1
        for members in np.split(order, starts):
            is_focal = self.focal[members]
            stratum = Stratum(focal=members[is_focal], reference=members[~is_focal])
            _check_size(stratum)
            if len(stratum.focal) and len(stratum.reference) and codes[members[0]] != NO_STRATUM:
                yield stratum


def _check_size(stratum: Stratum) -> None:
    n_candidates = len(stratum.focal) * len(stratum.reference)
    if n_candidates > MOST_CANDIDATE_PAIRS:
        gigabytes = n_candidates * _BYTES_PER_PAIR / 2**30
        raise InputError(
            f"Matching {len(stratum.focal):,} people to {len(stratum.reference):,} needs {gigabytes:.0f} GB; "
            f"the limit is {MOST_CANDIDATE_PAIRS:,} possible pairs. Match exactly on a category too."
        )


@dataclass(frozen=True)
class Matched:
    """What a matching method made of a pool.

    Attributes
    ----------
    pairs : Pairing
        The pairs of all the repeats.
    repeat : array of shape (n_pairs,)
        The repeat in which each pair was made, from 1. Most methods match once.
    weights : array of shape (n_people,)
        The share of the repeats in which each person was matched.
    swappable : bool
        Whether exchanging the members of each pair gives a valid null distribution.
    testable : bool
        Whether the test of the adjusted gap holds its error rate.
    """

    pairs: Pairing
    repeat: np.ndarray
    weights: np.ndarray
    swappable: bool
    testable: bool = True

    @classmethod
    def once(cls, pool: Pool, pairings: Sequence[Pairing], *, swappable: bool) -> Matched:
        """Gather the strata's pairs into a single repeat, in the order of their focal members."""
        joined = Pairing.join(pairings)
        order = np.argsort(joined.focal)
        pairs = Pairing(joined.focal[order], joined.reference[order])
        weights = np.zeros(len(pool.focal))
        weights[pairs.focal] = 1
        weights[pairs.reference] = 1
        return cls(pairs, repeat=np.ones(len(order), int), weights=weights, swappable=swappable)

    @classmethod
    def unpaired(cls, weights: np.ndarray) -> Matched:
        """Count people with these weights, without any pairs, and so without any test."""
        return cls(NO_PAIRS, repeat=np.empty(0, int), weights=weights, swappable=False, testable=False)


def assign(stratum: Stratum, costs: np.ndarray, limit: float) -> Pairing:
    """Find the pairs that minimise the sum of ``min(cost, limit)``, and drop those over the limit.

    Parameters
    ----------
    stratum : Stratum
    costs : array of shape (n_focal, n_reference)
        Infinite for a pair that must not be made.
    limit : float
        The largest cost of a pair that is kept.
    """
    allowed = costs <= limit
    # Leaving out those who have no allowed partner makes the assignment smaller.
    rows = np.flatnonzero(allowed.any(axis=1))
    columns = np.flatnonzero(allowed.any(axis=0))
    capped_costs = np.minimum(costs[np.ix_(rows, columns)], limit * _JUST_OVER)
    assigned_rows, assigned_columns = linear_sum_assignment(capped_costs)
    rows = rows[assigned_rows]
    columns = columns[assigned_columns]
    kept = allowed[rows, columns]
    return Pairing(stratum.focal[rows[kept]], stratum.reference[columns[kept]])
