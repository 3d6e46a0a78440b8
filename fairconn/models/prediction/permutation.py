"""Shuffles that respect families and sites (Winkler et al. 2015)."""

from collections import defaultdict

import numpy as np


class Shuffler:
    """Whole families swap with families of the same make-up, and members with members of the same kind.

    `kinds` codes what a row must keep, such as its site and session; a family's make-up is its kinds.
    Rows of one `person` move together. Each draw is one set of random keys, shared by all targets.
    """

    def __init__(self, families: np.ndarray, kinds: np.ndarray, persons: np.ndarray, draws: int, seed: int) -> None:
        self.families, self.kinds, self.persons = families, kinds, persons
        rng = np.random.default_rng([seed, 7])
        self.family_keys = rng.random((draws, families.max() + 1), np.float32)
        self.person_keys = rng.random((draws, persons.max() + 1), np.float32)

    def sources(self, present: np.ndarray) -> np.ndarray:
        """(people, draws): whose value each person takes. People who are not `present` keep their own."""
        sources = np.repeat(np.arange(len(present), dtype=np.int32)[:, None], len(self.family_keys), axis=1)
        for make_up, slots in self._by_make_up(present).items():
            order = np.argsort(self.family_keys[:, self.families[slots[:, 0]]], axis=1)
            taken = slots[order]
            for kind in {kind for kind in make_up if make_up.count(kind) > 1}:
                alike = [position for position, other in enumerate(make_up) if other == kind]
                keys = np.take_along_axis(self.person_keys, self.persons[taken[..., alike]].reshape(len(order), -1), 1)
                within = np.argsort(keys.reshape(*order.shape, -1), axis=2)
                taken[..., alike] = np.take_along_axis(taken[..., alike], within, axis=2)
            sources[slots.ravel()] = taken.reshape(len(order), -1).T
        return sources

    def _by_make_up(self, present: np.ndarray) -> dict[tuple, np.ndarray]:
        """For each make-up, its (families, members) rows, with members of one kind in one position."""
        rows = np.flatnonzero(present).tolist()
        families, kinds, persons = self.families.tolist(), self.kinds.tolist(), self.persons.tolist()
        visits, members, grouped = defaultdict(list), defaultdict(list), defaultdict(list)
        for row in rows:
            visits[persons[row]].append(kinds[row])
        for row in rows:
            members[families[row]].append(((tuple(sorted(visits[persons[row]])), kinds[row]), persons[row], row))
        for family in members.values():
            make_up, _, slots = zip(*sorted(family), strict=True)
            grouped[make_up].append(slots)
        return {make_up: np.array(slots, np.int32) for make_up, slots in grouped.items()}


def shuffle_targets(residuals: np.ndarray, shuffler: Shuffler, out: np.ndarray) -> np.ndarray:
    """Fill `out`, (targets, people, draws), with each target's shuffles at unit variance, and 0 where it is missing."""
    present = ~np.isnan(residuals)
    for targets in same_pattern(present) if out.size else ():
        sources = shuffler.sources(present[:, targets[0]])
        for target in targets:
            out[target] = np.nan_to_num(residuals[:, target] / np.nanstd(residuals[:, target])).astype(np.float32)[
                sources
            ]
    return out


def same_pattern(present: np.ndarray) -> list[np.ndarray]:
    """The columns of a boolean matrix, grouped by equality."""
    groups = defaultdict(list)
    for column, pattern in enumerate(present.T):
        groups[pattern.tobytes()].append(column)
    return [np.array(columns) for columns in groups.values()]
