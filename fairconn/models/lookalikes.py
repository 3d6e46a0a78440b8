"""Scans that look like one person's, though they stand under different IDs.

A model that has trained on a person's other scan recognises them, and so seems to predict anything about them.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fairconn.models.prediction.splits import link

# With fewer people or edges, no pair can stand out from the strangers.
_LEAST_PEOPLE = 20
_LEAST_EDGES = 20
# Relative to a similarity of 1 with oneself.
_PENALTY = 0.1
# A pair stands out if its likeness is this many robust SDs above the others', and this many times that of either
# member's fifth neighbour. Of ABIDE's half a million pairs 13 do both, and several of those have one IQ.
_CLEAR_SDS = 6.5
_CLEAR_RATIO = 2.3
_NEIGHBOUR = 5
# Where this many pairs stand out, the cohort does hold repeats. Mutual nearest neighbours then need less evidence:
# this many SDs, and this share of the likeness of a typical clear pair.
_LEAST_CLEAR_PAIRS = 5
_LEAST_CLEAR_SHARE = 0.03
_LIKELY_SDS = 4
_LIKELY_SHARE = 0.5
# A person's spread of likenesses is taken from about this many others.
_MOST_SAMPLED = 500
_MAD_TO_SD = 1.4826
_ROWS_AT_ONCE = 500


class _Neighbours(NamedTuple):
    """Each person's nearest strangers, the nearest first. Both arrays have shape (n_people, 5)."""

    rows: np.ndarray
    likeness: np.ndarray


def lookalike_labels(gram: np.ndarray, n_edges: int, families: np.ndarray) -> np.ndarray:
    """Return a code for each person, which scans that look like one person's share.

    Parameters
    ----------
    gram : ndarray of shape (n_people, n_people)
        The products of the people's centred edges.
    n_edges : int
    families : ndarray of int, of shape (n_people,)
        The people who are known to belong together. They are not compared with each other.
    """
    n_people = len(gram)
    people = np.arange(n_people)
    if n_people < _LEAST_PEOPLE or n_edges < _LEAST_EDGES:
        return people
    likeness = _likeness(gram)
    sampled = likeness[:, :: max(1, n_people // _MOST_SAMPLED)]
    spread = _MAD_TO_SD * np.median(np.abs(sampled - np.median(sampled, axis=1, keepdims=True)), axis=1)
    neighbours = _nearest_strangers(likeness, families)

    pair_spread = np.sqrt(spread[:, None] * spread[neighbours.rows])
    fifth = neighbours.likeness[:, -1]
    pair_fifth = np.maximum(fifth[:, None], fifth[neighbours.rows])
    linked = (neighbours.likeness > _CLEAR_SDS * pair_spread) & (neighbours.likeness > _CLEAR_RATIO * pair_fifth)

    n_clear_pairs = linked.sum() / 2
    if n_clear_pairs >= max(_LEAST_CLEAR_PAIRS, _LEAST_CLEAR_SHARE * n_people):
        nearest = neighbours.rows[:, 0]
        is_mutual = nearest[nearest] == people
        least = np.maximum(_LIKELY_SDS * pair_spread[:, 0], _LIKELY_SHARE * np.median(neighbours.likeness[linked]))
        linked[:, 0] |= is_mutual & (neighbours.likeness[:, 0] > least)
    person, _ = np.nonzero(linked)
    return link(n_people, person, neighbours.rows[linked])


def _likeness(gram: np.ndarray) -> np.ndarray:
    """Return the partial correlation of each two scans, given all the others, with 0 on the diagonal.

    With S the cosines between the scans::

        P = (S + 1 1' + penalty I)^-1        likeness_ij = -P_ij / sqrt(P_ii P_jj)

    That discounts what many people share, such as a site or head motion, and leaves what only the two have.
    """
    lengths = np.sqrt(gram.diagonal()).clip(1e-30).astype(np.float32)
    cosines = gram.astype(np.float32)
    cosines /= lengths
    cosines /= lengths[:, None]
    cosines += 1
    cosines[np.diag_indices_from(cosines)] += _PENALTY
    precision = linalg.inv(cosines.T, overwrite_a=True, check_finite=False).T
    scale = np.sqrt(precision.diagonal())
    precision /= -scale
    precision /= scale[:, None]
    np.fill_diagonal(precision, 0)
    return precision


def _nearest_strangers(likeness: np.ndarray, families: np.ndarray) -> _Neighbours:
    rows = []
    values = []
    for start in range(0, len(likeness), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        distance = np.where(families[block, None] == families, 0, -likeness[block])
        nearest = np.argpartition(distance, range(_NEIGHBOUR), axis=1)[:, :_NEIGHBOUR].copy()
        rows.append(nearest)
        values.append(-np.take_along_axis(distance, nearest, axis=1))
    return _Neighbours(np.vstack(rows), np.vstack(values))
