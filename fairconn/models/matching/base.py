"""What the matching methods share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from fairconn.errors import InputError

MOST_CANDIDATE_PAIRS = 200_000_000


@dataclass(frozen=True)
class Pool:
    """The people of two groups who have one target.

    `numeric` is (people, k) z-scores, with the target last. `categories` is (people, levels), 0 or 1.
    `strata` codes the categories and the site together. `folds()` is (repeats, people), -1 where not tested.
    """

    focal: np.ndarray
    numeric: np.ndarray
    categories: np.ndarray
    strata: np.ndarray
    sites: np.ndarray
    folds: Callable[[], np.ndarray]

    def within_caliper(self, focal: np.ndarray, reference: np.ndarray, caliper: float) -> np.ndarray:
        """(focal, reference): whether the two are at most `caliper` apart on the target."""
        return np.abs(self.numeric[focal, -1, None] - self.numeric[reference, -1]) <= caliper

    def sides(self, strata: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The focal and the reference people of each stratum that has both. A negative code is no stratum."""
        order = np.argsort(strata, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
            focal, reference = members[self.focal[members]], members[~self.focal[members]]
            if len(focal) * len(reference) > MOST_CANDIDATE_PAIRS:
                raise InputError(
                    f"Matching {len(focal):,} people to {len(reference):,} needs "
                    f"{len(focal) * len(reference) / 2**26:.0f} GB; the limit is {MOST_CANDIDATE_PAIRS:,} possible "
                    "pairs. Match exactly on a category too."
                )
            if len(focal) and len(reference) and strata[members[0]] >= 0:
                yield focal, reference


@dataclass(frozen=True)
class Matched:
    """`pairs` is (pairs, 2) positions in the pool, focal first. `weights` is each person's share of the repeats.

    `swappable` says whether exchanging the members of each pair gives a valid null, and `testable`
    whether the adjusted gap's test holds its error rate.
    """

    pairs: np.ndarray
    repeat: np.ndarray
    weights: np.ndarray
    swappable: bool
    testable: bool = True

    @classmethod
    def once(cls, pool: Pool, pairs: Iterable[np.ndarray], swappable: bool = True) -> "Matched":
        joined = np.vstack([np.empty((0, 2), int), *pairs])
        joined = joined[np.argsort(joined[:, 0])]
        return cls(
            joined,
            np.ones(len(joined), int),
            np.bincount(joined.ravel(), minlength=len(pool.focal)) * 1.0,
            swappable,
        )

    def count(self, pool: Pool) -> int:
        """Pairs in a repeat, or the smaller group's size where there are no pairs."""
        return round(min(self.weights[pool.focal].sum(), self.weights[~pool.focal].sum()))


def assign(focal: np.ndarray, reference: np.ndarray, costs: np.ndarray, limit: float) -> np.ndarray:
    """The pairs that minimise the sum of min(cost, limit), less those over the limit."""
    allowed = costs <= limit
    rows, columns = np.flatnonzero(allowed.any(axis=1)), np.flatnonzero(allowed.any(axis=0))
    first, second = linear_sum_assignment(np.minimum(costs[np.ix_(rows, columns)], limit * (1 + 1e-9)))
    kept = allowed[rows[first], columns[second]]
    return np.column_stack([focal[rows[first[kept]]], reference[columns[second[kept]]]])
