"""Shuffles that respect families and sites (Winkler et al. 2015)."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

# Joined to the study's seed, so that the shuffles have random numbers of their own.
_SHUFFLE_STREAM = 7


class _Role(NamedTuple):
    """What two rows must share to be exchanged: the kinds of all their person's rows, and their own kind."""

    kinds_of_person: tuple[int, ...]
    kind: int


class _Member(NamedTuple):
    """One row of a family. Sorted, the members of two families of one make-up correspond."""

    role: _Role
    person: int
    row: int


# The roles of a family's rows, in order.
_MakeUp = tuple[_Role, ...]


class Shuffler:
    """Swaps whole families with families of the same make-up, and their members with members of the same kind.

    Each draw is one set of random keys, which all targets share. Sorting by the keys gives the shuffle.

    Parameters
    ----------
    families : ndarray of int, of shape (n_rows,)
    kinds : ndarray of int, of shape (n_rows,)
        A code for what a row must keep, such as its site and session. A family's make-up is its kinds.
    persons : ndarray of int, of shape (n_rows,)
        The rows of one person, such as their sessions, move together.
    draws : int
        The number of shuffles.
    seed : int
    batch : int, optional
        Each batch of one seed has other shuffles.
    """

    def __init__(
        self, families: np.ndarray, kinds: np.ndarray, persons: np.ndarray, draws: int, seed: int, batch: int = 0
    ) -> None:
        self.families = families
        self.kinds = kinds
        self.persons = persons
        self.n_draws = draws
        rng = np.random.default_rng([seed, _SHUFFLE_STREAM, batch])
        self.family_keys = rng.random((draws, families.max() + 1), np.float32)
        self.person_keys = rng.random((draws, persons.max() + 1), np.float32)

    def sources(self, present: np.ndarray) -> np.ndarray:
        """Return the row whose value each row takes in each draw, of shape (n_rows, n_draws).

        `present` marks the rows that have the target. The others keep their own value.
        """
        sources = np.repeat(np.arange(len(present), dtype=np.int32)[:, None], self.n_draws, axis=1)
        for make_up, rows in self._families_by_make_up(present).items():
            families = self.families[rows[:, 0]]
            keys = self.family_keys[:, families]
            family_order = np.argsort(keys, axis=1)
            taken = rows[family_order]  # (n_draws, n_families, n_members)
            for role in set(make_up):
                alike = [position for position, other in enumerate(make_up) if other == role]
                if len(alike) > 1:
                    taken[..., alike] = self._shuffle_members(taken[..., alike])
            sources[rows.ravel()] = taken.reshape(self.n_draws, -1).T
        return sources

    def _shuffle_members(self, rows: np.ndarray) -> np.ndarray:
        """Sort (n_draws, n_families, n_alike) rows within each family, by each draw's keys of their persons."""
        persons = self.persons[rows].reshape(self.n_draws, -1)
        keys = np.take_along_axis(self.person_keys, persons, axis=1).reshape(rows.shape)
        return np.take_along_axis(rows, np.argsort(keys, axis=2), axis=2)

    def _families_by_make_up(self, present: np.ndarray) -> dict[_MakeUp, np.ndarray]:
        """Return the (n_families, n_members) rows of each make-up, with corresponding members in one column."""
        # Lists, since reading arrays one value at a time is slow.
        rows = np.flatnonzero(present).tolist()
        families = self.families.tolist()
        kinds = self.kinds.tolist()
        persons = self.persons.tolist()

        kinds_of_person = defaultdict(list)
        for row in rows:
            kinds_of_person[persons[row]].append(kinds[row])

        members_of_family = defaultdict(list)
        for row in rows:
            person = persons[row]
            role = _Role(tuple(sorted(kinds_of_person[person])), kinds[row])
            members_of_family[families[row]].append(_Member(role, person, row))

        rows_by_make_up = defaultdict(list)
        for members in members_of_family.values():
            members.sort()
            make_up = tuple(member.role for member in members)
            rows_by_make_up[make_up].append([member.row for member in members])
        return {make_up: np.array(family_rows, np.int32) for make_up, family_rows in rows_by_make_up.items()}


def shuffle_targets(residuals: np.ndarray, shuffler: Shuffler, out: np.ndarray) -> np.ndarray:
    """Write each target's shuffles into `out`, at unit variance, with 0 for the people who lack it.

    Parameters
    ----------
    residuals : ndarray of shape (n_people, n_targets)
        The targets, deconfounded on everybody. NaN is missing.
    shuffler : Shuffler
    out : ndarray of shape (n_targets, n_people, n_draws)
        It is also returned.
    """
    if not out.size:
        return out
    present = ~np.isnan(residuals)
    for targets in same_pattern(present):
        sources = shuffler.sources(present[:, targets[0]])
        for target in targets:
            standardised = residuals[:, target] / np.nanstd(residuals[:, target])
            out[target] = np.nan_to_num(standardised).astype(np.float32)[sources]
    return out


def same_pattern(present: np.ndarray) -> list[np.ndarray]:
    """Return the positions of a boolean matrix's columns, in groups of equal columns."""
    groups = defaultdict(list)
    for column, pattern in enumerate(present.T):
        groups[pattern.tobytes()].append(column)
    return [np.array(columns) for columns in groups.values()]
