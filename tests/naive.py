"""The methods' formulas, written the slow and obvious way, as oracles for the tests."""

import numpy as np
from scipy import interpolate, signal


def kept_frames(fd, dvars, fd_limit=0.3, dvars_limit=50):
    """Censor each flagged frame, the one before and the two after, and then any stretch of under five frames."""
    n_frames = len(fd)
    keep = np.ones(n_frames, bool)
    for frame in range(n_frames):
        if fd[frame] > fd_limit or dvars[frame] > dvars_limit:
            keep[max(frame - 1, 0) : frame + 3] = False

    stretch = []
    for frame in range(n_frames + 1):
        if frame < n_frames and keep[frame]:
            stretch.append(frame)
            continue
        if len(stretch) < 5:
            keep[stretch] = False
        stretch = []
    return keep


def with_differences(columns):
    """The columns, and then their backward differences, which start at 0."""
    differences = np.zeros_like(columns)
    differences[1:] = columns[1:] - columns[:-1]
    return np.hstack([columns, differences])


def joint_denoise(signals, regressors, keep, repetition_time, band=(0.009, 0.08)):
    """Interpolate, detrend, filter and censor the signals and the regressors alike, and then regress."""
    kept = np.flatnonzero(keep)
    b, a = signal.butter(2, band, "bandpass", fs=1 / repetition_time)

    def clean(values):
        ends = (values[kept[0]], values[kept[-1]])
        spline = interpolate.interp1d(kept, values[keep], "cubic", axis=0, bounds_error=False, fill_value=ends)
        detrended = signal.detrend(spline(np.arange(len(keep))), axis=0)
        filtered = signal.filtfilt(b, a, detrended, axis=0, padtype="constant", padlen=len(keep) - 1)
        return filtered[keep]

    signals = clean(signals)
    design = clean(regressors)
    design /= design.std(axis=0)
    return signals - design @ np.linalg.lstsq(design, signals)[0]


def regress(signals, regressors, keep):
    """Fit a constant, a trend and the regressors on the kept frames, and take that fit out of all frames."""
    scaled = (regressors - regressors.mean(axis=0)) / regressors.std(axis=0)
    design = np.column_stack([np.ones(len(keep)), np.linspace(-1, 1, len(keep)), scaled])
    return signals - design @ np.linalg.lstsq(design[keep], signals[keep])[0]


def lomb_scargle(x, keep, repetition_time):
    """Fill the censored frames of one series from the waves of its kept ones, with eightfold oversampling."""
    times = np.arange(1, len(x) + 1) * repetition_time
    span = np.ptp(times[keep])
    rebuilt = np.zeros(len(x))
    for step in range(1, 4 * keep.sum() + 1):
        omega = 2 * np.pi * step / (8 * span)
        doubled_phases = 2 * omega * times[keep]
        tau = np.arctan2(np.sin(doubled_phases).sum(), np.cos(doubled_phases).sum()) / (2 * omega)
        for wave in (np.cos(omega * (times - tau)), np.sin(omega * (times - tau))):
            power = wave[keep] @ wave[keep]
            if power > 1e-10:
                rebuilt += wave * (x[keep] @ wave[keep]) / power
    return np.where(keep, x, rebuilt * x[keep].std() / rebuilt[keep].std())


def brick_wall(x, repetition_time, band=(0.009, 0.08)):
    """Detrend one series, and set every frequency outside the band to 0."""
    low, high = band
    n_frames = len(x)
    spectrum = np.fft.fft(signal.detrend(x))
    for index in range(n_frames):
        frequency = min(index, n_frames - index) / (n_frames * repetition_time)
        if not low - 1e-12 <= frequency <= high + 1e-12:
            spectrum[index] = 0
    return np.fft.ifft(spectrum).real


def residualise(values, confounds, train):
    """Fit a constant and the confounds on the training rows, and take that fit out of all rows."""
    design = np.column_stack([np.ones(len(values)), confounds - confounds[train].mean(axis=0)])
    return values - design @ np.linalg.lstsq(design[train], values[train], 1e-10)[0]


def kernel_ridge(kernel, y, train, test, penalty, weights=None):
    """The test predictions of kernel ridge regression with an unpenalised intercept."""
    ones = np.ones(len(train))
    if weights is None:
        weights = ones
    inverse = np.linalg.inv(kernel[np.ix_(train, train)] + penalty * np.diag(1 / weights))
    intercept = ones @ inverse @ y[train] / (ones @ inverse @ ones)
    return kernel[np.ix_(test, train)] @ inverse @ (y[train] - intercept) + intercept


def natural_spline(x, knots):
    """SciPy's natural cubic splines through each knot but the first, continued as straight lines."""
    splines = interpolate.CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    inside = np.clip(x, knots[0], knots[-1])
    return splines(inside) + (x - inside)[:, None] * splines(inside, 1)
