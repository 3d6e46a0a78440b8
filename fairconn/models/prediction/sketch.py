"""Short sketches of a model's training scans, by which it recognises those people later.

The edges are dealt at random into bins, with random signs. A sketch keeps one bit for each bin: whether its edges add
up to more than the cohort's mean does (Charikar 2002). Scans of one person agree in most bits. The bits are too few to
rebuild a connectome from, and the sketches are sorted, so they keep no trace of the IDs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from fairconn.models.lookalikes import lookalike_labels
from fairconn.models.prediction.features import Features, edge_blocks

_EDGES_PER_BIN = 4
_LEAST_BINS = 64
_MOST_BINS = 2048
# With fewer bits, strangers would agree in all of them by chance.
_LEAST_BITS_TO_TELL = 28
# The same scan agrees in every bit, but for round-off.
_SAME_SCAN_SHARE = 0.97
# Joined to the study's seed, so that the bins have random numbers of their own.
_SKETCH_STREAM = 19


@dataclass(frozen=True)
class Sketches:
    """The sketches of a cohort's scans.

    Attributes
    ----------
    bins : ndarray of int16, of shape (n_edges,)
        Each edge's bin, from 1. It is negative where the edge is subtracted.
    bits : ndarray of uint8, of shape (n_people, n_bytes)
        Each scan's bits, packed.
    """

    bins: np.ndarray
    bits: np.ndarray

    @classmethod
    def of(cls, features: Features, seed: int) -> Self | None:
        """Sketch a cohort's scans. Return None if they have too few edges to be told apart."""
        n_edges = features.n_edges
        if n_edges < _LEAST_BITS_TO_TELL:
            return None
        n_bins = int(np.clip(n_edges // _EDGES_PER_BIN, _LEAST_BINS, _MOST_BINS))
        rng = np.random.default_rng([seed, _SKETCH_STREAM])
        bins = (1 + rng.permutation(n_edges) % n_bins) * rng.choice([-1, 1], n_edges)
        bits = np.packbits(_sum_bins(features, bins) > 0, axis=1)
        return cls(bins.astype(np.int16), bits[np.lexsort(bits.T)])

    def recognise(self, features: Features, edge_means: np.ndarray, *, lookalikes: bool) -> np.ndarray:
        """Tell for each person of a new cohort whether they are among those who were sketched.

        Parameters
        ----------
        features : Features
            The new cohort's edges, in the order of the sketched ones.
        edge_means : ndarray of shape (n_edges,)
            The means of the cohort that was sketched.
        lookalikes : bool
            Whether to find other scans of the same people too, or the same scans processed in another way.
        """
        about_own_mean = _sum_bins(features, self.bins)
        n_bins = about_own_mean.shape[1]
        sketched = _as_signs(np.unpackbits(self.bits, axis=1, count=n_bins))
        about_their_mean = _sum_bins(features, self.bins, shift=features.edge_means - edge_means)
        # The product of two rows of signs is the number of bits that agree, less the number that differ.
        products = _as_signs(about_their_mean > 0) @ sketched.T
        is_seen = products.max(axis=1) >= (2 * _SAME_SCAN_SHARE - 1) * n_bins
        if not lookalikes:
            return is_seen

        # Another pipeline shifts everybody's edges, which the new cohort's own mean takes off.
        both = np.vstack([sketched, _as_signs(about_own_mean > 0)])
        is_new = np.arange(len(both)) >= len(sketched)
        labels = lookalike_labels(both @ both.T, n_bins, families=is_new.astype(int))
        return is_seen | np.isin(labels[is_new], labels[~is_new])


def _binning(bins: np.ndarray) -> sparse.csr_array:
    """Return the (n_edges, n_bins) matrix that adds each edge to its bin, or subtracts it."""
    return sparse.csr_array((np.sign(bins).astype(np.float32), (np.arange(len(bins)), np.abs(bins) - 1)))


def _sum_bins(features: Features, bins: np.ndarray, shift: np.ndarray | None = None) -> np.ndarray:
    """Add up each person's centred edges in each bin, after adding any (n_edges,) `shift` to those that they have."""
    binning = _binning(bins)
    sums = np.zeros((len(features.edges), binning.shape[1]))
    for block in edge_blocks(*features.edges.shape):
        edges = features.edges[:, block]
        if shift is not None:
            edges = np.where(edges == 0, 0, edges + shift[block])  # a missing edge was filled with the mean
        sums += edges @ binning[block]
    return sums


def _as_signs(bits: np.ndarray) -> np.ndarray:
    return np.where(bits, np.float32(1), np.float32(-1))
