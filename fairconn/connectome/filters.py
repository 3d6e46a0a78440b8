"""Filling and filtering along time.

Throughout, `signals` has shape (n_frames, n_series), `keep` marks the frames that are not censored, and
`repetition_time` is in seconds.
"""

from functools import lru_cache

import numpy as np
from scipy import interpolate, signal

from fairconn.connectome.frequencies import Band, nyquist_frequency
from fairconn.errors import InputError
from fairconn.settings.participant import Denoising

_FREQUENCIES_AT_ONCE = 512
# A wave whose sum of squares on the kept frames is below this vanishes there, and cannot be fitted.
_VANISHING_WAVE = 1e-10
# A frequency bin this close to a band's edge, in Hz, lies on it.
_ON_EDGE = 1e-10


def pass_band(settings: Denoising, repetition_time: float) -> Band | None:
    """Give the pass band, cut at the Nyquist frequency, or None where nothing is filtered."""
    if settings.disable_bandpass_filter:
        return None
    nyquist = nyquist_frequency(repetition_time)
    low = settings.lower_bpf
    high = min(settings.upper_bpf, nyquist) if settings.upper_bpf > 0 else nyquist
    if low == 0 and high == nyquist:
        return None
    if low >= nyquist:
        raise InputError(f"--lower-bpf {low:g} is above the Nyquist frequency, {nyquist:.3g} Hz. Lower it.")
    return Band(low, high)


def trend(n_frames: int) -> np.ndarray:
    """Make the (n_frames, 2) design of a straight line: a constant, and a ramp from -1 to 1."""
    return np.column_stack([np.ones(n_frames), np.linspace(-1, 1, n_frames)])


def detrend(signals: np.ndarray) -> np.ndarray:
    """Subtract each series' least-squares line."""
    basis, _ = np.linalg.qr(trend(len(signals)))
    return signals - basis @ (basis.T @ signals)


def fill_spline(signals: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Fill censored frames by cubic spline. At either end, where a spline would explode, hold the value."""
    if keep.all():
        return signals
    kept_frames = np.flatnonzero(keep)
    censored_frames = np.flatnonzero(~keep)
    spline = interpolate.CubicSpline(kept_frames, signals[keep])
    filled = signals.copy()
    filled[censored_frames] = spline(censored_frames.clip(kept_frames[0], kept_frames[-1]))
    return filled


def butterworth(signals: np.ndarray, band: Band, repetition_time: float, order: int) -> np.ndarray:
    """Run a Butterworth band-pass forward and back, with each series' end values held for its own length."""
    sections = _design_butterworth(band, repetition_time, order)
    return signal.sosfiltfilt(sections, signals, axis=0, padtype="constant", padlen=len(signals) - 1)


@lru_cache
def _design_butterworth(band: Band, repetition_time: float, order: int) -> np.ndarray:
    sampling_rate = 1 / repetition_time
    if band.low == 0:
        return signal.butter(order, band.high, "lowpass", fs=sampling_rate, output="sos")
    if band.high >= nyquist_frequency(repetition_time):
        return signal.butter(order, band.low, "highpass", fs=sampling_rate, output="sos")
    return signal.butter(order, band, "bandpass", fs=sampling_rate, output="sos")


def lomb_scargle_matrix(keep: np.ndarray, oversampling: int = 8) -> np.ndarray:
    """Make the linear map that fits each frequency alone to the kept frames, and sums the fits on all frames.

    Each frequency has two waves, ``cos(omega (t - tau))`` and ``sin(omega (t - tau))``. Lomb's offset tau makes them
    orthogonal on the kept frames, so each wave w is fitted by itself::

        matrix = sum over waves w of  w w_kept' / (w_kept' w_kept)

    Parameters
    ----------
    keep : boolean array of shape (n_frames,)
    oversampling : int
        How many frequencies are fitted for each one that the kept frames' span resolves.

    Returns
    -------
    array of shape (n_frames, n_kept)
    """
    frames = np.arange(len(keep))
    kept_frames = np.flatnonzero(keep)
    span = kept_frames[-1] - kept_frames[0]
    n_frequencies = oversampling * len(kept_frames) // 2
    frequencies = np.arange(1, n_frequencies + 1) / (oversampling * span)  # in cycles per frame
    matrix = np.zeros((len(frames), len(kept_frames)))
    for block in np.array_split(frequencies, n_frequencies // _FREQUENCIES_AT_ONCE + 1):
        oscillations = np.exp(2j * np.pi * np.outer(block, frames))
        # 2 omega tau is the angle of the sum of exp(2 i omega t) over the kept frames.
        double_offsets = np.angle((oscillations[:, kept_frames] ** 2).sum(axis=1))
        oscillations *= np.exp(-0.5j * double_offsets)[:, None]
        waves = np.vstack([oscillations.real, oscillations.imag])
        squared_norms = (waves[:, kept_frames] ** 2).sum(axis=1)
        usable = squared_norms > _VANISHING_WAVE
        waves = waves[usable]
        matrix += waves.T @ (waves[:, kept_frames] / squared_norms[usable, None])
    return matrix


def fill_lomb_scargle(signals: np.ndarray, keep: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Detrend, and fill censored frames as Power et al. (2014) do. `matrix` is ``lomb_scargle_matrix(keep)``.

    The oversampled fits overlap, so their sum is rescaled to the series' own SD on the kept frames.
    """
    line = trend(len(keep))
    coefficients, *_ = np.linalg.lstsq(line[keep], signals[keep])
    signals = signals - line @ coefficients
    synthesis = matrix @ signals[keep]
    signal_sd = signals[keep].std(axis=0)
    synthesis_sd = synthesis[keep].std(axis=0)
    scale = np.divide(signal_sd, synthesis_sd, out=np.zeros_like(synthesis_sd), where=synthesis_sd > 0)
    return np.where(keep[:, None], signals, synthesis * scale)


def dft_band_pass(signals: np.ndarray, band: Band, repetition_time: float) -> np.ndarray:
    """Detrend, then keep the bins of the discrete Fourier transform inside the band, both edges included."""
    n_frames = len(signals)
    frequencies = np.fft.rfftfreq(n_frames, repetition_time)
    inside = (frequencies > 0) & (frequencies >= band.low - _ON_EDGE) & (frequencies <= band.high + _ON_EDGE)
    spectrum = np.fft.rfft(detrend(signals), axis=0)
    spectrum[~inside] = 0
    return np.fft.irfft(spectrum, n_frames, axis=0)
