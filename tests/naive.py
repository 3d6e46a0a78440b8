"""The methods' formulas, written the slow and obvious way."""

import numpy as np
from scipy import interpolate, signal


def kept_frames(fd, dvars, fd_limit=0.3, dvars_limit=50):
    n = len(fd)
    flagged = [t for t in range(n) if fd[t] > fd_limit or dvars[t] > dvars_limit]
    keep = np.array([all(not flag - 1 <= t <= flag + 2 for flag in flagged) for t in range(n)])
    stretches = "".join("k" if kept else " " for kept in keep).split(" ")
    return np.array([letter == "k" for letter in " ".join(s if len(s) >= 5 else "x" * len(s) for s in stretches)])


def with_differences(columns):
    return np.hstack([columns, np.vstack([0 * columns[:1], columns[1:] - columns[:-1]])])


def joint_denoise(signals, regressors, keep, repetition_time, band=(0.009, 0.08)):
    def clean(values):
        kept, frames = np.flatnonzero(keep), np.arange(len(keep))
        filled = interpolate.interp1d(
            kept,
            values[keep],
            "cubic",
            axis=0,
            bounds_error=False,
            fill_value=(values[kept[0]], values[kept[-1]]),
        )(frames)
        b, a = signal.butter(2, band, "bandpass", fs=1 / repetition_time)
        return signal.filtfilt(b, a, signal.detrend(filled, axis=0), axis=0, padtype="constant", padlen=len(keep) - 1)[
            keep
        ]

    signals, design = clean(signals), clean(regressors)
    design /= design.std(axis=0)
    return signals - design @ np.linalg.lstsq(design, signals)[0]


def regress(signals, regressors, keep):
    scaled = (regressors - regressors.mean(axis=0)) / regressors.std(axis=0)
    design = np.column_stack([np.ones(len(keep)), np.linspace(-1, 1, len(keep)), scaled])
    return signals - design @ np.linalg.lstsq(design[keep], signals[keep])[0]


def lomb_scargle(x, keep, repetition_time):
    times = np.arange(1, len(x) + 1) * repetition_time
    span, z = np.ptp(times[keep]), np.zeros(len(x))
    for j in range(1, 4 * keep.sum() + 1):
        w = 2 * np.pi * j / (8 * span)
        tau = np.arctan2(np.sin(2 * w * times[keep]).sum(), np.cos(2 * w * times[keep]).sum()) / (2 * w)
        for wave in (np.cos(w * (times - tau)), np.sin(w * (times - tau))):
            if wave[keep] @ wave[keep] > 1e-10:
                z += wave * (x[keep] @ wave[keep]) / (wave[keep] @ wave[keep])
    return np.where(keep, x, z * x[keep].std() / z[keep].std())


def brick_wall(x, repetition_time, band=(0.009, 0.08)):
    spectrum, n = np.fft.fft(signal.detrend(x)), len(x)
    for j in range(n):
        if not band[0] - 1e-12 <= min(j, n - j) / (n * repetition_time) <= band[1] + 1e-12:
            spectrum[j] = 0
    return np.fft.ifft(spectrum).real


def residualise(values, confounds, train):
    design = np.column_stack([np.ones(len(values)), confounds - confounds[train].mean(axis=0)])
    return values - design @ np.linalg.lstsq(design[train], values[train], 1e-10)[0]


def kernel_ridge(kernel, y, train, test, penalty, weights=None):
    system = kernel[np.ix_(train, train)] + penalty * np.diag(np.ones(len(train)) if weights is None else 1 / weights)
    inverse, ones = np.linalg.inv(system), np.ones(len(train))
    intercept = ones @ inverse @ y[train] / (ones @ inverse @ ones)
    return kernel[np.ix_(test, train)] @ inverse @ (y[train] - intercept) + intercept
