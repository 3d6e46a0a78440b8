"""Framewise displacement (FD), and the removal of breathing from the motion estimates.

Throughout, `motion` has shape (n_frames, 6): three translations in mm, then three rotations in radians.
"""

import numpy as np
lazy from scipy import signal

from fairconn.connectome.frequencies import Band, nyquist_frequency
from fairconn.errors import InputError

SLOW_MOTION_HZ = 0.1
_X, _Y, _Z = range(3)
_NOTCH_ORDER = 2
# A band's edge this close to 0 or to the Nyquist frequency, in Hz, lies on it.
_ON_EDGE = 1e-9


def jenkinson_fd(motion: np.ndarray, radius: float = 80.0) -> np.ndarray:
    """Compute the root mean square displacement within a sphere since the frame before (Jenkinson 1999).

    With T each frame's rigid transform, and A and b the rotation and translation parts of ``T_t inv(T_t-1) - I``::

        FD^2 = radius^2 / 5 trace(A' A) + b' b

    Returns
    -------
    array of shape (n_frames,)
        In mm, as `radius` is. The first frame has 0.
    """
    translations, rotations = np.hsplit(motion, 2)
    about_x = _rotation(rotations[:, _X], plane=(_Y, _Z))
    about_y = _rotation(rotations[:, _Y], plane=(_X, _Z))
    about_z = _rotation(rotations[:, _Z], plane=(_X, _Y))
    transforms = about_x @ about_y @ about_z
    transforms[:, :3, 3] = translations

    change = transforms[1:] @ np.linalg.inv(transforms[:-1]) - np.eye(4)
    squared_rotation = (change[:, :3, :3] ** 2).sum(axis=(1, 2))
    squared_translation = (change[:, :3, 3] ** 2).sum(axis=1)
    fd = np.sqrt(radius**2 / 5 * squared_rotation + squared_translation)
    return np.concatenate([[0.0], fd])


def _rotation(angles: np.ndarray, plane: tuple[int, int]) -> np.ndarray:
    """Make the (n_frames, 4, 4) affines that turn the plane of two axes, with FSL's signs."""
    first, second = plane
    matrices = np.tile(np.eye(4), (len(angles), 1, 1))
    matrices[:, first, first] = np.cos(angles)
    matrices[:, second, second] = np.cos(angles)
    matrices[:, first, second] = np.sin(angles)
    matrices[:, second, first] = -np.sin(angles)
    return matrices


def power_fd(motion: np.ndarray, radius: float = 50.0) -> np.ndarray:
    """Sum the absolute changes since the frame before, with rotations as arcs on a sphere (Power et al. 2012).

    Returns
    -------
    array of shape (n_frames,)
        In mm, as `radius` is. The first frame has 0.
    """
    changes = np.abs(np.diff(motion, axis=0, prepend=motion[:1]))
    mm_per_unit = np.array([1.0, 1.0, 1.0, radius, radius, radius])
    return changes @ mm_per_unit


def aliased_band(low: float, high: float, repetition_time: float) -> Band:
    """Find where the band from `low` to `high` Hz lies once it is sampled every `repetition_time` seconds.

    Sampling moves a frequency to its distance from the nearest multiple of the sampling rate. That folds the axis
    at each multiple of the Nyquist frequency, so the extremes come from the band's edges or from a fold inside it.
    """
    nyquist = nyquist_frequency(repetition_time)
    folds = nyquist * np.arange(np.ceil(low / nyquist), np.floor(high / nyquist) + 1)
    frequencies = np.concatenate([[low, high], folds])
    nearest_multiples = np.round(frequencies * repetition_time) / repetition_time
    aliases = np.abs(frequencies - nearest_multiples)
    return Band(float(aliases.min()), float(aliases.max()))


def notch(motion: np.ndarray, band: Band, repetition_time: float) -> np.ndarray:
    """Remove an aliased band with a second-order Butterworth band-stop, run forward and back."""
    if band.low < _ON_EDGE:
        raise InputError(
            f"At a repetition time of {repetition_time:g} s the respiratory band aliases to 0-{band.high:.3f} Hz, so a "
            "notch would remove the head's position. Leave out --band-stop-min and --band-stop-max."
        )
    sampling_rate = 1 / repetition_time
    if band.high >= nyquist_frequency(repetition_time) - _ON_EDGE:
        sections = signal.butter(_NOTCH_ORDER, band.low, "lowpass", fs=sampling_rate, output="sos")
    else:
        sections = signal.butter(_NOTCH_ORDER, band, "bandstop", fs=sampling_rate, output="sos")
    return signal.sosfiltfilt(sections, motion, axis=0, padtype="constant", padlen=len(motion) - 1)
