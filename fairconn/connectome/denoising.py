"""Nuisance regression and band-pass."""

from functools import cached_property

import numpy as np

from fairconn.connectome import filters
from fairconn.settings.participant import Denoising


class Denoiser:
    """The cleaning of one run, which applies to parcels and voxels alike.

    `regressors` is (frames, k) and `keep` marks the frames that are not censored. Calling it on
    (frames, series) returns (kept frames, series). What censored frames hold is never read.
    """

    def __init__(
        self,
        regressors: np.ndarray,
        keep: np.ndarray,
        repetition_time: float,
        settings: Denoising = Denoising(),  # noqa: B008  (frozen)
    ) -> None:
        self.keep, self.repetition_time, self.settings = keep, repetition_time, settings
        self.band = filters.pass_band(settings, repetition_time)
        self.joint = settings.denoise_order == "joint"
        # On a common scale, rank does not depend on units: squared tissue means reach 1e8, rotations 1e-4.
        regressors = regressors - regressors[keep].mean(axis=0)
        size = np.abs(regressors[keep]).max(axis=0)
        design = regressors[:, size > 0] / size[size > 0]
        if self.joint:
            design = self._filter(design) if design.size else design
        elif settings.detrend or design.size:
            design = np.hstack([filters.trend(len(keep))[:, : 1 + settings.detrend], design])
        left, strengths, _ = np.linalg.svd(design[keep], full_matrices=False)
        self.basis = left[:, strengths > 1e-9]

    @property
    def degrees_of_freedom(self) -> float:
        share = 2 * (self.band[1] - self.band[0]) * self.repetition_time if self.band else 1.0
        kept, rank = int(self.keep.sum()), self.basis.shape[1]
        return share * kept - rank if self.joint else share * (kept - rank)

    def __call__(self, signals: np.ndarray) -> np.ndarray:
        """Series that are missing or flat on the kept frames come back as NaN."""
        kept = signals[self.keep]
        usable = np.isfinite(kept).all(axis=0) & (kept != kept[0]).any(axis=0)
        cleaned = np.full(kept.shape, np.nan)
        if self.joint and usable.sum() > 2 * len(kept):
            cleaned[:, usable] = self._matrix @ kept[:, usable]
        else:
            # A few series at a time, which keeps the padded copies small.
            for columns in np.array_split(np.flatnonzero(usable), 1 + kept[:, usable].size // 50_000):
                cleaned[:, columns] = self._clean(kept[:, columns].astype(float)) if len(columns) else 0
        return cleaned

    @cached_property
    def _matrix(self) -> np.ndarray:
        """Joint cleaning is linear, so for many series one product replaces it."""
        return self._clean(np.eye(self.keep.sum()))

    @cached_property
    def _lomb_scargle(self) -> np.ndarray:
        return filters.lomb_scargle_matrix(self.keep)

    def _clean(self, kept: np.ndarray) -> np.ndarray:
        if self.joint:
            kept = self._filter(self._spread(kept))[self.keep]
        kept = kept - self.basis @ (self.basis.T @ kept)
        if self.joint or not self.band:
            return kept
        whole = self._spread(kept)
        if not self.keep.all():
            whole = filters.fill_lomb_scargle(whole, self.keep, self._lomb_scargle)
        return filters.dft_band_pass(whole, self.band, self.repetition_time)[self.keep]

    def _spread(self, kept: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(self.keep), kept.shape[1]))
        whole[self.keep] = kept
        return whole

    def _filter(self, signals: np.ndarray) -> np.ndarray:
        signals = filters.fill_spline(signals, self.keep)
        # There is no intercept in the fit, so the mean goes in any case.
        signals = filters.detrend(signals) if self.settings.detrend else signals - signals[self.keep].mean(axis=0)
        if self.band:
            signals = filters.butterworth(signals, self.band, self.repetition_time, self.settings.bpf_order)
        return signals
