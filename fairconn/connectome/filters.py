"""Filling and filtering along time. Signals are (frames, series)."""

from functools import lru_cache

import numpy as np
from scipy import interpolate, signal

from fairconn.errors import InputError
from fairconn.settings.participant import Denoising


def pass_band(settings: Denoising, repetition_time: float) -> tuple[float, float] | None:
    """The band in Hz, cut at the Nyquist frequency; None where nothing is filtered."""
    nyquist = 0.5 / repetition_time
    band = settings.lower_bpf, min(settings.upper_bpf or nyquist, nyquist)
    if settings.disable_bandpass_filter or band == (0, nyquist):
        return None
    if band[0] >= nyquist:
        raise InputError(f"--lower-bpf {band[0]:g} is above the Nyquist frequency, {nyquist:.3g} Hz. Lower it.")
    return band


def trend(n_frames: int) -> np.ndarray:
    return np.column_stack([np.ones(n_frames), np.linspace(-1, 1, n_frames)])


def detrend(signals: np.ndarray) -> np.ndarray:
    basis = np.linalg.qr(trend(len(signals)))[0]
    return signals - basis @ (basis.T @ signals)


def fill_spline(signals: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Fill censored frames by cubic spline. At either end, where a spline would explode, hold the value."""
    if keep.all():
        return signals
    kept, filled = np.flatnonzero(keep), signals.copy()
    filled[~keep] = interpolate.CubicSpline(kept, signals[keep])(np.flatnonzero(~keep).clip(kept[0], kept[-1]))
    return filled


def butterworth(signals: np.ndarray, band: tuple[float, float], repetition_time: float, order: int) -> np.ndarray:
    sections = _design_butterworth(band, repetition_time, order)
    return signal.sosfiltfilt(sections, signals, axis=0, padtype="constant", padlen=len(signals) - 1)


@lru_cache
def _design_butterworth(band: tuple[float, float], repetition_time: float, order: int) -> np.ndarray:
    edges: tuple[float, float] | float = band
    kind = "bandpass"
    if band[0] == 0:
        edges, kind = band[1], "lowpass"
    elif band[1] >= 0.5 / repetition_time:
        edges, kind = band[0], "highpass"
    return signal.butter(order, edges, kind, fs=1 / repetition_time, output="sos")


def lomb_scargle_matrix(keep: np.ndarray, oversampling: int = 8) -> np.ndarray:
    """The (frames, kept) map that fits each frequency alone to the kept frames and sums them on all frames."""
    kept = np.flatnonzero(keep)
    frequencies = np.arange(1, oversampling * len(kept) // 2 + 1) / (oversampling * (kept[-1] - kept[0]))
    matrix = np.zeros((len(keep), len(kept)))
    for block in np.array_split(frequencies, len(frequencies) // 512 + 1):
        waves = np.exp(2j * np.pi * np.outer(block, np.arange(len(keep))))
        waves *= np.exp(-0.5j * np.angle((waves[:, kept] ** 2).sum(axis=1)))[:, None]
        basis = np.vstack([waves.real, waves.imag])
        norms = (basis[:, kept] ** 2).sum(axis=1)
        usable = norms > 1e-10
        matrix += basis[usable].T @ (basis[usable][:, kept] / norms[usable, None])
    return matrix


def fill_lomb_scargle(signals: np.ndarray, keep: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Fill censored frames as Power et al. 2014 do, rescaled to the kept frames' spread."""
    line = trend(len(keep))
    signals = signals - line @ np.linalg.lstsq(line[keep], signals[keep])[0]
    synthesis = matrix @ signals[keep]
    spread = synthesis[keep].std(axis=0)
    scale = np.divide(signals[keep].std(axis=0), spread, out=np.zeros_like(spread), where=spread > 0)
    return np.where(keep[:, None], signals, synthesis * scale)


def dft_band_pass(signals: np.ndarray, band: tuple[float, float], repetition_time: float) -> np.ndarray:
    """Detrend, then keep the frequency bins inside the band, both edges included."""
    frequencies = np.fft.rfftfreq(len(signals), repetition_time)
    inside = (frequencies > 0) & (frequencies >= band[0] - 1e-10) & (frequencies <= band[1] + 1e-10)
    return np.fft.irfft(np.fft.rfft(detrend(signals), axis=0) * inside[:, None], len(signals), axis=0)
