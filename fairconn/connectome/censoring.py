"""Which frames of a run are kept, judged by framewise displacement (FD) and by DVARS, the change in intensity."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairconn.connectome import motion
from fairconn.connectome.confounds import Confounds
from fairconn.errors import FaultyRunError
from fairconn.settings.participant import DVARS_OVER_MEDIAN, DVARS_SDS, Censoring
from fairconn.settings.strategies import MOTION

_FEWEST_FRAMES = 3
_SECONDS_PER_MINUTE = 60
# Signs that the threshold is on another scale than the DVARS: it flags this share, or is this far above every frame.
_NEARLY_ALL = 0.9
_FAR_ABOVE = 10
_SDS_TO_QUARTILE = 0.6745


@dataclass(frozen=True)
class Censored:
    """What censoring made of a run. Every array has one value for each frame after the dummy scans.

    Attributes
    ----------
    dummy_scans : int
        How many frames were dropped from the start.
    traces : dict of array
        The columns of the motion table: FD in mm, the six parameters where they are known, and DVARS.
    reasons : dict of array
        The columns of the outliers table, as `censor_frames` gives them.
    exclusion : str
        Why the run is excluded. It is empty for a run that stays.
    notes : list of str
        What the user should know about this run.
    """

    dummy_scans: int
    traces: dict[str, np.ndarray]
    reasons: dict[str, np.ndarray]
    exclusion: str
    notes: list[str]

    @property
    def keep(self) -> np.ndarray:
        """Which frames are not censored."""
        return ~self.reasons["denoising"]


class _Motion(NamedTuple):
    """A whole run's FD, which is NaN if it is unknown, and its six parameters by name, if it has them."""

    fd: np.ndarray
    parameters: dict[str, np.ndarray]
    notes: list[str]


def censor_frames(
    fd: np.ndarray, dvars: np.ndarray, settings: Censoring, missing: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Flag the frames over a threshold, and censor them, their neighbours, and any short stretch that remains.

    Parameters
    ----------
    fd, dvars : arrays of shape (n_frames,)
        NaN flags nothing.
    settings : Censoring
    missing : boolean array of shape (n_frames,), optional
        Frames without data. They are censored, but their neighbours are not.

    Returns
    -------
    dict of boolean arrays of shape (n_frames,)
        The columns of the outliers table, each True where its reason censors the frame: "framewise_displacement",
        "dvars", "missing_data", "neighbour" and "short_segment". The last column, "denoising", is their union.
    """
    if missing is None:
        missing = np.zeros(len(fd), bool)
    high_fd = _over_threshold(fd, settings.fd_thresh)
    high_dvars = _over_threshold(dvars, dvars_limit(dvars, settings.dvars_thresh))
    flagged = high_fd | high_dvars | missing

    censored = flagged.copy()
    for frame in np.flatnonzero(high_fd | high_dvars):
        first = max(frame - settings.censor_before, 0)
        last = frame + settings.censor_after
        censored[first : last + 1] = True

    # The count of censored frames so far stays the same along a kept stretch, and so labels it.
    stretch = np.cumsum(censored)
    stretch_lengths = np.bincount(stretch, weights=~censored)
    too_short = ~censored & (stretch_lengths[stretch] < settings.min_segment)
    return {
        "framewise_displacement": high_fd,
        "dvars": high_dvars,
        "missing_data": missing,
        "neighbour": censored & ~flagged,
        "short_segment": too_short,
        "denoising": censored | too_short,
    }


def dvars_limit(dvars: np.ndarray, threshold: float | None) -> float:
    """Give the DVARS over which a run's frames are flagged. A limit of 0 flags nothing.

    Without a `threshold`, the limit follows the run's own noise floor::

        limit = max(1.5 median, median + 4 SD)

    The SD is estimated from the lower quartile, which the artefacts do not reach.
    """
    if threshold is not None:
        return threshold
    measured = dvars[dvars > 0]
    if not len(measured):
        return 0.0
    lower_quartile, median = np.percentile(measured, [25, 50])
    sd = (median - lower_quartile) / _SDS_TO_QUARTILE
    return float(max(DVARS_OVER_MEDIAN * median, median + DVARS_SDS * sd))


def _over_threshold(trace: np.ndarray, threshold: float) -> np.ndarray:
    if threshold == 0:  # the rule is off
        return np.zeros(len(trace), bool)
    return trace > threshold


def censor_run(confounds: Confounds, repetition_time: float, settings: Censoring) -> Censored:
    """Drop the dummy scans, censor frames, and say whether the run is excluded. `repetition_time` is in seconds."""
    dummy_scans = _count_dummy_scans(confounds, settings)
    head_motion = _read_motion(confounds, repetition_time, settings)
    fd = head_motion.fd[dummy_scans:]
    dvars = _read_dvars(confounds, dummy_scans, settings)
    missing = None
    if "missing_data" in confounds.columns:
        missing = confounds.columns["missing_data"][dummy_scans:] == 1
    reasons = censor_frames(fd, dvars, settings, missing)

    notes = list(head_motion.notes)
    if reasons["dvars"].mean() > _NEARLY_ALL:
        notes.append("DVARS flags nearly every frame. Check that --dvars-thresh suits --dvars-type.")
    if settings.dvars_thresh and dvars.max() > 0 and settings.dvars_thresh > _FAR_ABOVE * dvars.max():
        notes.append("--dvars-thresh is over ten times the largest DVARS, so it flags nothing. Check its scale.")

    traces = {"framewise_displacement": fd}
    for name, values in head_motion.parameters.items():
        traces[name] = values[dummy_scans:]
    traces["dvars"] = dvars
    return Censored(dummy_scans, traces, reasons, _exclusion(reasons["denoising"], fd, settings), notes)


def _count_dummy_scans(confounds: Confounds, settings: Censoring) -> int:
    if confounds.n_frames < _FEWEST_FRAMES:
        raise FaultyRunError(f"The run has only {confounds.n_frames} frames, so it may have been aborted. Remove it.")
    count = confounds.non_steady_frames() if settings.dummy_scans == "auto" else int(settings.dummy_scans)
    if confounds.n_frames - count < _FEWEST_FRAMES:
        raise FaultyRunError(f"Dropping {count} of {confounds.n_frames} frames leaves too few. Lower --dummy-scans.")
    return count


def _exclusion(censored: np.ndarray, fd: np.ndarray, settings: Censoring) -> str:
    """Say why the run is excluded, or nothing."""
    share = censored.mean()
    if settings.max_censored and share > settings.max_censored:
        return f"{share:.1%} of frames censored (--max-censored {settings.max_censored:g})"
    if settings.max_fd and fd.max() >= settings.max_fd:
        return f"FD reaches {fd.max():.2f} mm (--max-fd {settings.max_fd:g})"
    return ""


def _read_dvars(confounds: Confounds, dummy_scans: int, settings: Censoring) -> np.ndarray:
    """Give the DVARS after the dummy scans. With its rule off, it is only reported, so it may have gaps."""
    if settings.censors_on_dvars:
        remedy = "It cannot be computed from data that were demeaned. Turn the rule off with --dvars-thresh 0."
        confounds.column(settings.dvars_column, dummy_scans, remedy)  # raises unless it is complete
    if settings.dvars_column not in confounds.columns:
        return np.full(confounds.n_frames - dummy_scans, np.nan)
    dvars = np.array(confounds.columns[settings.dvars_column], dtype=float)
    dvars[0] = 0.0  # the first frame has none before it
    return dvars[dummy_scans:]


def _read_motion(confounds: Confounds, repetition_time: float, settings: Censoring) -> _Motion:
    """Give the FD and the six parameters. The table's own FD is used unless the notch changes the parameters."""
    fd_column = "rmsd" if settings.fd_type == "jenkinson" else "framewise_displacement"
    notched = settings.band_stop_max > 0 and not confounds.is_notched
    use_table_fd = fd_column in confounds.columns and not notched
    censors_on_fd = settings.fd_thresh > 0 or settings.max_fd > 0
    needs_parameters = notched or (censors_on_fd and not use_table_fd)
    has_parameters = all(name in confounds.columns for name in MOTION)
    if not needs_parameters and not has_parameters:
        fd = confounds.column(fd_column) if use_table_fd else np.full(confounds.n_frames, np.nan)
        return _Motion(fd, parameters={}, notes=[])

    remedy = "Without motion estimates, turn the FD rule off with --fd-thresh 0."
    parameters = np.column_stack([confounds.column(name, remedy=remedy) for name in MOTION])
    notes = []
    if confounds.is_notched:
        notes.append("The motion table has breathing notched out already, and is used as it is.")
    if notched:
        low_hz = settings.band_stop_min / _SECONDS_PER_MINUTE
        high_hz = settings.band_stop_max / _SECONDS_PER_MINUTE
        band = motion.aliased_band(low_hz, high_hz, repetition_time)
        parameters = motion.notch(parameters, band, repetition_time)
        overlap = ", which overlaps slow head motion" if band.low < motion.SLOW_MOTION_HZ else ""
        notes.append(f"The respiratory notch lies at {band.low:.3f}-{band.high:.3f} Hz after aliasing{overlap}.")

    if use_table_fd:
        fd = confounds.column(fd_column)
    elif settings.fd_type == "jenkinson":
        fd = motion.jenkinson_fd(parameters)
    else:
        fd = motion.power_fd(parameters)
    return _Motion(fd, dict(zip(MOTION, parameters.T, strict=True)), notes)
