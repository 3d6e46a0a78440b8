"""Nuisance regression and band-pass filtering."""

from functools import cached_property

import numpy as np

from fairconn.connectome import filters
from fairconn.connectome.correlation import usable_series
from fairconn.settings.participant import Denoising

_DEFAULTS = Denoising()
# Singular values of the scaled design count as zero below this.
_RANK_TOLERANCE = 1e-9
# Series are cleaned a few at a time, about this many values, which keeps the filters' padded copies small.
_BLOCK_VALUES = 50_000
# With more series than this for each kept frame, forming the cleaning's matrix saves time.
_MANY_SERIES_PER_FRAME = 2


class Denoiser:
    """The cleaning of one run, which applies to parcels and voxels alike. Call it on the signals.

    Regression projects the kept frames of a series y off the design. With Q an orthonormal basis of the design's
    kept frames::

        residual(y) = y - Q Q' y

    In the ``joint`` order, one filter F is applied to the series and to the regressors X, so that the regression
    cannot put back what the filter removed. F fills the censored frames by spline, detrends, and applies a
    Butterworth band-pass::

        cleaned = residual(F y),                         with the design F X

    The ``sequential`` order is that of the papers. Its filling is by Lomb-Scargle, and its band-pass is by the
    discrete Fourier transform::

        cleaned = band_pass(fill(residual(y))),          with the design [1, trend, X]

    Parameters
    ----------
    regressors : array of shape (n_frames, n_regressors)
        There may be none, and they may be collinear.
    keep : boolean array of shape (n_frames,)
        The frames that are not censored. What the other frames hold is never read.
    repetition_time : float
        In seconds.
    settings : Denoising, optional

    Attributes
    ----------
    basis : array of shape (n_kept, rank)
        Q, above.
    band : Band or None
        The pass band in Hz, or None if nothing is filtered.
    """

    def __init__(
        self, regressors: np.ndarray, keep: np.ndarray, repetition_time: float, settings: Denoising = _DEFAULTS
    ) -> None:
        self.keep = keep
        self.repetition_time = repetition_time
        self.settings = settings
        self.band = filters.pass_band(settings, repetition_time)
        self.joint = settings.denoise_order == "joint"
        vectors, singular_values, _ = np.linalg.svd(self._design(regressors)[keep], full_matrices=False)
        self.basis = vectors[:, singular_values > _RANK_TOLERANCE]

    @property
    def degrees_of_freedom(self) -> float:
        """How many independent values a cleaned series holds.

        With s the share of the spectrum that passes, they are ``s n_kept - rank`` in the joint order, whose
        regressors lie wholly inside the band, and ``s (n_kept - rank)`` in the sequential order.
        """
        share = 1.0
        if self.band is not None:
            share = 2 * (self.band.high - self.band.low) * self.repetition_time
        n_kept = int(self.keep.sum())
        rank = self.basis.shape[1]
        if self.joint:
            return share * n_kept - rank
        return share * (n_kept - rank)

    def __call__(self, signals: np.ndarray) -> np.ndarray:
        """Clean some series.

        Parameters
        ----------
        signals : array of shape (n_frames, n_series)

        Returns
        -------
        array of shape (n_kept, n_series)
            A series that has a gap, or is flat, on the kept frames comes back as NaN.
        """
        kept = signals[self.keep]
        usable = usable_series(kept)
        n_usable = int(usable.sum())
        cleaned = np.full(kept.shape, np.nan)
        if self.joint and n_usable > _MANY_SERIES_PER_FRAME * len(kept):
            cleaned[:, usable] = self._joint_matrix @ kept[:, usable]
            return cleaned
        clean = self._clean_jointly if self.joint else self._clean_sequentially
        n_blocks = 1 + n_usable * len(kept) // _BLOCK_VALUES
        for columns in np.array_split(np.flatnonzero(usable), n_blocks):
            if len(columns) > 0:
                cleaned[:, columns] = clean(kept[:, columns].astype(float))
        return cleaned

    def _design(self, regressors: np.ndarray) -> np.ndarray:
        """Make the (n_frames, n_columns) design of either order."""
        # On a common scale, rank does not depend on units: squared tissue means reach 1e8, rotations 1e-4.
        centred = regressors - regressors[self.keep].mean(axis=0)
        scale = np.abs(centred[self.keep]).max(axis=0)
        design = centred[:, scale > 0] / scale[scale > 0]
        has_regressors = design.size > 0
        if self.joint:
            return self._filter(design) if has_regressors else design
        n_frames = len(self.keep)
        if self.settings.detrend:
            return np.hstack([filters.trend(n_frames), design])
        if has_regressors:
            return np.hstack([np.ones((n_frames, 1)), design])
        return design

    def _clean_jointly(self, kept: np.ndarray) -> np.ndarray:
        filtered = self._filter(self._on_all_frames(kept))
        return self._residual(filtered[self.keep])

    def _clean_sequentially(self, kept: np.ndarray) -> np.ndarray:
        residual = self._residual(kept)
        if self.band is None:
            return residual
        signals = self._on_all_frames(residual)
        if not self.keep.all():
            signals = filters.fill_lomb_scargle(signals, self.keep, self._lomb_scargle_matrix)
        return filters.dft_band_pass(signals, self.band, self.repetition_time)[self.keep]

    def _residual(self, kept: np.ndarray) -> np.ndarray:
        return kept - self.basis @ (self.basis.T @ kept)

    def _filter(self, signals: np.ndarray) -> np.ndarray:
        """Apply the joint order's filter to (n_frames, n_series)."""
        signals = filters.fill_spline(signals, self.keep)
        # There is no intercept in the fit, so the mean goes in any case.
        signals = filters.detrend(signals) if self.settings.detrend else signals - signals[self.keep].mean(axis=0)
        if self.band is not None:
            signals = filters.butterworth(signals, self.band, self.repetition_time, self.settings.bpf_order)
        return signals

    def _on_all_frames(self, kept: np.ndarray) -> np.ndarray:
        """Put the kept frames back in their places, with zeros between them."""
        signals = np.zeros((len(self.keep), kept.shape[1]))
        signals[self.keep] = kept
        return signals

    @cached_property
    def _joint_matrix(self) -> np.ndarray:
        """Joint cleaning is linear, so for many series one product with this (n_kept, n_kept) matrix replaces it."""
        return self._clean_jointly(np.eye(self.keep.sum()))

    @cached_property
    def _lomb_scargle_matrix(self) -> np.ndarray:
        return filters.lomb_scargle_matrix(self.keep)
