"""Parcel means and DVARS, in one pass over an image that is never whole in memory.

A location is a voxel or a vertex. Whether it holds signal is known only once its last frame has been read. So every
location is added to its regions' sums, and the constant ones are taken off again at the end.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

# The median intensity is taken over about this many values.
_MEDIAN_SAMPLE = 1_000_000
_SCALED_MEDIAN = 1000
# A frame is lost where this share of the regions are under this share of their usual intensity. Only a region whose
# intensity is this many times its spread counts.
_LOST_REGIONS = 0.1
_LOST_INTENSITY = 0.5
_INTENSITY_OVER_SPREAD = 20
# An image whose median intensity is no more than this many times its typical DVARS was demeaned.
_DEMEANED_RATIO = 3
# The interquartile range of a normal distribution, in SDs.
_IQR_PER_SD = 1.349


class Part(NamedTuple):
    """Consecutive locations of an image.

    Attributes
    ----------
    size : int
        How many locations there are.
    read : callable
        ``read(chosen)`` yields the values at some of them in time order, as (n_chosen, some frames) blocks.
    """

    size: int
    read: Callable[[np.ndarray], Iterator[np.ndarray]]


@dataclass(frozen=True)
class Streamed:
    """What one pass over an image gives.

    Attributes
    ----------
    means : array of shape (n_frames, n_regions)
        NaN for a region without signal, and in a missing frame.
    covered : array of shape (n_regions,)
        How many of each region's locations hold signal.
    missing_frames : boolean array of shape (n_frames,)
        The frames in which no location has a value, or which have lost their signal.
    dvars : array of shape (n_frames,)
        The root mean square change since the frame before, in the image's units.
    median : float
        The median intensity over the same locations.
    """

    means: np.ndarray
    covered: np.ndarray
    missing_frames: np.ndarray
    dvars: np.ndarray
    median: float


class _Tally:
    """What one pass over some locations adds up to.

    Parameters
    ----------
    membership : sparse array of shape (n_regions, n_chosen)
    n_dvars : int
        This many of the first locations count for DVARS.
    n_frames : int
    stride : int
        One value in this many is sampled for the median.
    """

    # Each location's range so far, and the DVARS locations' latest frame. The first block sets them.
    lowest: np.ndarray
    highest: np.ndarray
    _previous_frame: np.ndarray

    def __init__(self, membership: sparse.csr_array, n_dvars: int, n_frames: int, stride: int) -> None:
        self.regions = np.flatnonzero(np.diff(membership.indptr))  # those that have any of these locations
        self.membership = membership[self.regions]
        self.n_dvars = n_dvars
        self.stride = stride
        self.n_read = 0
        self.sums = np.zeros((len(self.regions), n_frames))
        self.squared_steps = np.zeros(n_frames)
        self.has_data = np.ones(n_frames, bool)
        self.n_zeros = np.zeros(membership.shape[1], np.int32)
        self.n_gaps = np.zeros(membership.shape[1], np.int32)
        self.samples: list[np.ndarray] = []

    def add(self, block: np.ndarray) -> None:
        """Add the next (n_chosen, some frames) block."""
        frames = slice(self.n_read, self.n_read + block.shape[1])
        zero_filled = block
        sums = self.membership @ block
        # A gap at any location of a region shows in its sum, which spares looking at those values one by one.
        has_gaps = not (np.isfinite(sums).all() and np.isfinite(block[: self.n_dvars]).all())
        if has_gaps:
            gaps = ~np.isfinite(block)
            self.n_gaps += gaps.sum(axis=1, dtype=np.int32)
            self.has_data[frames] = ~gaps.all(axis=0)
            zero_filled = np.where(gaps, 0, block)
            block = np.where(gaps, np.nan, block)  # an infinite value is a gap too
            sums = self.membership @ zero_filled
        self.sums[:, frames] = sums
        self._track_range(block)
        if self.n_dvars > 0:
            self._track_steps(zero_filled[: self.n_dvars], frames)
            self._sample(block[: self.n_dvars])
        self.n_read = frames.stop

    def _track_range(self, block: np.ndarray) -> None:
        """Follow each location's lowest and highest value, and count its zeros."""
        # A large volume comes one frame at a time, and a single frame needs no reduction.
        single_frame = block.shape[1] == 1
        if single_frame:
            low = high = block[:, 0]
        else:
            low = np.fmin.reduce(block, axis=1)
            high = np.fmax.reduce(block, axis=1)
        if self.n_read == 0:
            self.lowest = low.copy()
            self.highest = high.copy()
        np.fmin(self.lowest, low, out=self.lowest)
        np.fmax(self.highest, high, out=self.highest)
        if low.min() > 0:
            return
        if single_frame:
            self.n_zeros += low == 0
        else:
            self.n_zeros += (block == 0).sum(axis=1, dtype=np.int32)

    def _track_steps(self, block: np.ndarray, frames: slice) -> None:
        """Sum the squared changes since the frame before, over the locations."""
        steps = np.diff(block, axis=1)
        self.squared_steps[frames.start + 1 : frames.stop] = np.einsum("ij,ij->j", steps, steps)
        if frames.start > 0:
            first_step = block[:, 0] - self._previous_frame
            self.squared_steps[frames.start] = first_step @ first_step
        self._previous_frame = block[:, -1].copy()

    def _sample(self, block: np.ndarray) -> None:
        """Keep evenly spaced values for the median, starting one further on in each block."""
        offset = len(self.samples) % self.stride
        self.samples.append(block.ravel("K")[offset :: self.stride].copy())

    @property
    def patchy(self) -> np.ndarray:
        """The locations with values in some of the frames that have data, but not in all."""
        n_missing_frames = np.count_nonzero(~self.has_data)
        return (self.n_gaps > n_missing_frames) & (self.n_gaps < self.n_read)


class _Totals:
    """What the tallies of an image's parts add up to, over the locations that vary."""

    def __init__(self, n_regions: int, n_frames: int) -> None:
        self.sums = np.zeros((n_regions, n_frames))
        self.n_varying = np.zeros(n_regions)
        self.n_covered = np.zeros(n_regions)
        self.squared_steps = np.zeros(n_frames)
        self.has_data = np.zeros(n_frames, bool)
        self.n_dvars = 0
        self.samples = [np.zeros(0)]

    def add(self, tally: _Tally) -> None:
        """Add a finished tally, less its constant locations."""
        varies = tally.lowest < tally.highest
        constants = np.where(varies, 0, np.nan_to_num(tally.lowest))
        self.sums[tally.regions] += tally.sums - (tally.membership @ constants)[:, None]
        self.n_varying[tally.regions] += tally.membership @ varies
        # A location that is mostly zero covers nothing, whatever a few bad frames put there.
        mostly_zero = 2 * tally.n_zeros >= len(self.has_data)
        self.n_covered[tally.regions] += tally.membership @ (varies & ~mostly_zero)
        self.squared_steps += tally.squared_steps
        self.has_data |= tally.has_data
        self.n_dvars += int(varies[: tally.n_dvars].sum())
        self.samples += tally.samples

    def result(self) -> Streamed:
        """Turn the sums into means."""
        # Where nothing at all has data, it is the regions that are empty, not the frames that are missing.
        missing_frames = ~self.has_data & self.has_data.any()
        with np.errstate(invalid="ignore", divide="ignore"):
            defined = (self.n_varying > 0) & ~missing_frames[:, None]
            means = np.where(defined, self.sums.T / self.n_varying, np.nan)
            dvars = np.sqrt(self.squared_steps / self.n_dvars)
        missing_frames |= _lost_frames(means, missing_frames)
        means[missing_frames] = np.nan
        sample = np.concatenate(self.samples)
        sample = sample[np.isfinite(sample)]
        median = float(np.median(sample)) if sample.size > 0 else np.nan
        return Streamed(means, self.n_covered, missing_frames, dvars, median)


def _lost_frames(means: np.ndarray, missing_frames: np.ndarray) -> np.ndarray:
    """Mark the frames in which many regions fall far below their usual intensity, as when an image was cut short.

    One such frame outweighs all the others, and takes every correlation to about 1. Demeaned data have no usual
    intensity, and there a frame of zeros does no harm.
    """
    means = means[~missing_frames]
    means = means[:, np.isfinite(means).all(axis=0)]
    lost = np.zeros(len(missing_frames), bool)
    if len(means) < 2:
        return lost
    usual = np.median(means, axis=0)
    has_intensity = usual > _INTENSITY_OVER_SPREAD * np.median(np.abs(means - usual), axis=0)
    n_fallen = ((means < _LOST_INTENSITY * usual) & has_intensity).sum(axis=1)
    lost[~missing_frames] = n_fallen > _LOST_REGIONS * len(usual)
    return lost


def stream_means(
    parts: Sequence[Part], membership: sparse.csc_array, n_frames: int, dvars_mask: np.ndarray | None = None
) -> Streamed:
    """Average each region's locations that are finite and not constant, and compute DVARS on the way.

    Parameters
    ----------
    parts : sequence of Part
        The image's locations, in order.
    membership : sparse array of shape (n_regions, n_locations)
        1 where a location belongs to a region. Regions may overlap.
    n_frames : int
    dvars_mask : boolean array of shape (n_locations,), optional
        The locations that count for DVARS and the median. Without it, both are NaN.
    """
    n_regions, n_locations = membership.shape
    if dvars_mask is None:
        dvars_mask = np.zeros(n_locations, bool)
    in_a_region = np.diff(membership.indptr) > 0
    stride = int(dvars_mask.sum()) * n_frames // _MEDIAN_SAMPLE
    # An odd stride does not fall into step with the even sizes that images tend to have.
    if stride % 2 == 0:
        stride += 1

    totals = _Totals(n_regions, n_frames)
    start = 0
    for part in parts:
        for_dvars = dvars_mask[start : start + part.size]
        for_means = in_a_region[start : start + part.size]
        # The DVARS locations come first, so that a tally can take them as a slice.
        chosen = np.concatenate([np.flatnonzero(for_dvars), np.flatnonzero(for_means & ~for_dvars)])
        while len(chosen) > 0:
            tally = _Tally(membership[:, start + chosen].tocsr(), int(for_dvars[chosen].sum()), n_frames, stride)
            for block in part.read(chosen):
                tally.add(block)
            if not tally.patchy.any():
                totals.add(tally)
                break
            # Rare: their values are already in the sums, so this part is read again without them.
            chosen = chosen[~tally.patchy]
        start += part.size
    return totals.result()


def scaled_dvars(streamed: Streamed) -> np.ndarray | None:
    """Give DVARS on a median intensity of 1000, or None for demeaned data, which have no such scale."""
    if streamed.median > _DEMEANED_RATIO * np.median(streamed.dvars):
        return streamed.dvars * _SCALED_MEDIAN / streamed.median
    return None


def expected_steps(series: np.ndarray) -> np.ndarray:
    """Estimate the SD that each series' change from frame to frame has without artefacts (Nichols 2017).

    With rho the lag-1 autocorrelation, and the robust SD taken from the interquartile range::

        expected = sqrt(2 (1 - rho)) SD

    Parameters
    ----------
    series : array of shape (n_frames, n_locations)

    Returns
    -------
    array
        One value for each location whose quartiles differ.
    """
    lower, upper = np.percentile(series, [25, 75], axis=0, method="lower")
    varying = upper > lower
    interquartile_range = (upper - lower)[varying]
    centred = series[:, varying] - series[:, varying].mean(axis=0, dtype=float)
    autocorrelation = (centred[1:] * centred[:-1]).sum(axis=0) / (centred**2).sum(axis=0)
    return np.sqrt(2 * (1 - autocorrelation)) * interquartile_range / _IQR_PER_SD
