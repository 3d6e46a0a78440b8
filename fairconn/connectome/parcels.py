"""Parcel means and DVARS, in one pass over an image that is never whole in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

_MEDIAN_SAMPLE = 1_000_000


class Part(NamedTuple):
    """Consecutive locations of an image. `read(chosen)` yields (chosen, some frames) blocks in time order."""

    size: int
    read: Callable[[np.ndarray], Iterator[np.ndarray]]


@dataclass(frozen=True)
class Streamed:
    """`means` is (frames, regions) and `covered` counts each region's locations that hold signal.

    `dvars` is in the image's units, and `median` is its intensity over the same locations.
    """

    means: np.ndarray
    covered: np.ndarray
    missing_frames: np.ndarray
    dvars: np.ndarray
    median: float


class _Tally:
    """What one pass over some locations adds up to. The first `n_dvars` of them count for DVARS."""

    def __init__(self, weights: sparse.csr_array, n_dvars: int, n_frames: int, stride: int) -> None:
        self.weights, self.n_dvars, self.stride = weights, n_dvars, stride
        self.sums = np.zeros((weights.shape[0], n_frames))
        self.squared_steps = np.zeros(n_frames)
        self.has_data = np.ones(n_frames, bool)
        self.zeros, self.gaps = np.zeros((2, weights.shape[1]), np.int32)
        self.samples: list[np.ndarray] = []
        self.frame = 0

    def add(self, block: np.ndarray) -> None:
        frames = slice(self.frame, self.frame + block.shape[1])
        sums = self.weights @ block
        clean = block
        if not (np.isfinite(sums).all() and np.isfinite(block[: self.n_dvars]).all()):
            gaps = ~np.isfinite(block)
            self.gaps += gaps.sum(axis=1, dtype=np.int32)
            self.has_data[frames] = ~gaps.all(axis=0)
            block, clean = np.where(gaps, np.nan, block), np.where(gaps, 0, block)
            sums = self.weights @ clean
        self.sums[:, frames] = sums
        self._track_range(block)
        if self.n_dvars:
            self._track_steps(block[: self.n_dvars], clean[: self.n_dvars], frames)
        self.frame = frames.stop

    def _track_range(self, block: np.ndarray) -> None:
        single = block.shape[1] == 1
        low, high = (block[:, 0],) * 2 if single else (np.fmin.reduce(block, 1), np.fmax.reduce(block, 1))
        if self.frame == 0:
            self.lowest, self.highest = low.copy(), high.copy()
        np.fmin(self.lowest, low, out=self.lowest)
        np.fmax(self.highest, high, out=self.highest)
        if not low.min() > 0:
            self.zeros += low == 0 if single else (block == 0).sum(axis=1, dtype=np.int32)

    def _track_steps(self, block: np.ndarray, clean: np.ndarray, frames: slice) -> None:
        steps = np.diff(clean, axis=1)
        self.squared_steps[frames][1:] = np.einsum("ij,ij->j", steps, steps)
        if self.frame:
            first = clean[:, 0] - self.previous
            self.squared_steps[self.frame] = first @ first
        self.previous: np.ndarray = clean[:, -1].copy()
        self.samples.append(block.ravel("K")[len(self.samples) % self.stride :: self.stride].copy())

    @property
    def patchy(self) -> np.ndarray:
        """Locations with values in some of the frames that have data, but not in all."""
        return (self.gaps > np.count_nonzero(~self.has_data)) & (self.gaps < self.frame)


def stream_means(
    parts: Sequence[Part], membership: sparse.csc_array, n_frames: int, dvars_mask: np.ndarray | None = None
) -> Streamed:
    """Average each region's locations that are finite and not constant.

    `membership` is (regions, locations), 1 where a location belongs to a region; regions may overlap.
    """
    n_regions, n_locations = membership.shape
    dvars_mask = np.zeros(n_locations, bool) if dvars_mask is None else dvars_mask
    wanted = np.diff(membership.indptr) > 0
    stride = (int(dvars_mask.sum()) * n_frames // _MEDIAN_SAMPLE) | 1
    sums, counts, covered = np.zeros((n_regions, n_frames)), np.zeros(n_regions), np.zeros(n_regions)
    squared_steps, has_data, n_dvars, samples = np.zeros(n_frames), np.zeros(n_frames, bool), 0, [np.zeros(0)]
    for part, start in zip(parts, np.cumsum([0, *(part.size for part in parts)]), strict=False):
        for_dvars, for_means = dvars_mask[start : start + part.size], wanted[start : start + part.size]
        chosen = np.concatenate([np.flatnonzero(for_dvars), np.flatnonzero(for_means & ~for_dvars)])
        while len(chosen):
            weights = membership[:, start + chosen].tocsr()
            regions = np.flatnonzero(np.diff(weights.indptr))
            tally = _Tally(weights[regions], int(for_dvars[chosen].sum()), n_frames, stride)
            for block in part.read(chosen):
                tally.add(block)
            if not tally.patchy.any():
                break
            # Rare: their values are already in the sums, so this part is read again without them.
            chosen = chosen[~tally.patchy]
        if not len(chosen):
            continue
        varies = tally.lowest < tally.highest
        constant = np.where(varies, 0, np.nan_to_num(tally.lowest))
        sums[regions] += tally.sums - (tally.weights @ constant)[:, None]
        counts[regions] += tally.weights @ varies
        # A location that is mostly zero covers nothing, whatever a few bad frames put there.
        covered[regions] += tally.weights @ (varies & (2 * tally.zeros < n_frames))
        squared_steps += tally.squared_steps
        has_data |= tally.has_data
        n_dvars += int(varies[: tally.n_dvars].sum())
        samples += tally.samples
    missing = ~has_data if has_data.any() else has_data
    sample = np.concatenate(samples)
    sample = sample[np.isfinite(sample)]
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.where((counts > 0) & ~missing[:, None], sums.T / counts, np.nan)
        dvars = np.sqrt(squared_steps / n_dvars)
    return Streamed(means, covered, missing, dvars, float(np.median(sample)) if sample.size else np.nan)


def scaled_dvars(streamed: Streamed) -> np.ndarray | None:
    """DVARS on a median intensity of 1000; None for demeaned data, which have no such scale."""
    if not streamed.median > 3 * np.median(streamed.dvars):
        return None
    return streamed.dvars * 1000 / streamed.median


def expected_steps(series: np.ndarray) -> np.ndarray:
    """The SD of frame differences that each column's robust SD and lag-1 correlation imply (Nichols 2017)."""
    lower, upper = np.percentile(series, [25, 75], axis=0, method="lower")
    varying = upper > lower
    centred = series[:, varying] - series[:, varying].mean(axis=0, dtype=float)
    lag_one = (centred[1:] * centred[:-1]).sum(axis=0) / (centred**2).sum(axis=0)
    return np.sqrt(2 * (1 - lag_one)) * (upper - lower)[varying] / 1.349
