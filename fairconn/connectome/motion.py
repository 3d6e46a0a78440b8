"""Frame displacement. Motion is (frames, 6): three translations in mm, then three rotations in radians."""

import numpy as np

from fairconn.errors import InputError

SLOW_MOTION_HZ = 0.1


def jenkinson_fd(motion: np.ndarray, radius: float = 80.0) -> np.ndarray:
    """RMS displacement of a sphere since the frame before (Jenkinson 1999); 0 for the first frame."""
    transforms = _rotation(motion[:, 3], 1, 2) @ _rotation(motion[:, 4], 0, 2) @ _rotation(motion[:, 5], 0, 1)
    transforms[:, :3, 3] = motion[:, :3]
    change = transforms[1:] @ np.linalg.inv(transforms[:-1]) - np.eye(4)
    squared = radius**2 / 5 * (change[:, :3, :3] ** 2).sum(axis=(1, 2)) + (change[:, :3, 3] ** 2).sum(axis=1)
    return np.concatenate([[0.0], np.sqrt(squared)])


def power_fd(motion: np.ndarray, radius: float = 50.0) -> np.ndarray:
    """Summed absolute changes, with rotations as arcs on a sphere (Power et al. 2012)."""
    return np.abs(np.diff(motion, axis=0, prepend=motion[:1])) @ np.repeat([1.0, radius], 3)


def _rotation(angles: np.ndarray, first: int, second: int) -> np.ndarray:
    matrices = np.tile(np.eye(4), (len(angles), 1, 1))
    matrices[:, first, first] = matrices[:, second, second] = np.cos(angles)
    matrices[:, first, second] = np.sin(angles)
    matrices[:, second, first] = -np.sin(angles)
    return matrices


def aliased_band(low: float, high: float, repetition_time: float) -> tuple[float, float]:
    """Where a band, in Hz, lies once it is sampled at this repetition time."""
    nyquist = 0.5 / repetition_time
    folds = nyquist * np.arange(np.ceil(low / nyquist), np.floor(high / nyquist) + 1)
    landmarks = np.concatenate([[low, high], folds])
    folded = np.abs(landmarks - np.round(landmarks * repetition_time) / repetition_time)
    return float(folded.min()), float(folded.max())


def notch(motion: np.ndarray, band: tuple[float, float], repetition_time: float) -> np.ndarray:
    """Remove an aliased band with a second-order Butterworth band-stop, run forward and back."""
    from scipy import signal

    if band[0] < 1e-9:
        raise InputError(
            f"At a repetition time of {repetition_time:g} s the respiratory band aliases to 0-{band[1]:.3f} Hz, so a "
            "notch would remove the head's position. Leave out --band-stop-min and --band-stop-max."
        )
    reaches_nyquist = band[1] >= 0.5 / repetition_time - 1e-9
    edges, kind = (band[0], "lowpass") if reaches_nyquist else (band, "bandstop")
    sections = signal.butter(2, edges, kind, fs=1 / repetition_time, output="sos")
    return signal.sosfiltfilt(sections, motion, axis=0, padtype="constant", padlen=len(motion) - 1)
