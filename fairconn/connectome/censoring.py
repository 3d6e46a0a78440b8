"""Which frames of a run are kept."""

from dataclasses import dataclass

import numpy as np

from fairconn.connectome import motion
from fairconn.connectome.confounds import Confounds
from fairconn.errors import InputError
from fairconn.settings.participant import Censoring
from fairconn.settings.strategies import MOTION


@dataclass(frozen=True)
class Censored:
    """All arrays start after the dummy scans. `exclusion` is empty for a run that stays."""

    dummy_scans: int
    traces: dict[str, np.ndarray]
    reasons: dict[str, np.ndarray]
    exclusion: str
    notes: list[str]

    @property
    def keep(self) -> np.ndarray:
        return ~self.reasons["denoising"]


def censor_frames(
    fd: np.ndarray, dvars: np.ndarray, settings: Censoring, missing: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """One mask per reason, True where it censors the frame. `denoising` is their union."""
    reasons = {
        "framewise_displacement": fd > (settings.fd_thresh or np.inf),
        "dvars": dvars > (settings.dvars_thresh or np.inf),
        "missing_data": np.zeros(len(fd), bool) if missing is None else missing,
    }
    flagged = np.any(list(reasons.values()), axis=0)
    censored = flagged.copy()
    for frame in np.flatnonzero(reasons["framewise_displacement"] | reasons["dvars"]):
        censored[max(frame - settings.censor_before, 0) : frame + settings.censor_after + 1] = True
    stretch = np.cumsum(censored)
    short = ~censored & (np.bincount(stretch, weights=~censored)[stretch] < settings.min_segment)
    return reasons | {"neighbour": censored & ~flagged, "short_segment": short, "denoising": censored | short}


def censor_run(confounds: Confounds, repetition_time: float, settings: Censoring) -> Censored:
    """Drop the dummy scans, censor frames, and say whether the run is excluded."""
    n_frames = confounds.n_frames
    start = confounds.non_steady_frames() if settings.dummy_scans == "auto" else int(settings.dummy_scans)
    if n_frames - start < 3:
        raise InputError(f"Dropping {start} of {n_frames} frames leaves too few. Lower --dummy-scans.")
    traces, notes = _motion_traces(confounds, repetition_time, settings)
    if settings.dvars_thresh:
        remedy = "It cannot be computed from data that were demeaned. Turn the rule off with --dvars-thresh 0."
        confounds.column(settings.dvars_column, start, remedy)
    unknown = np.full(n_frames, np.nan)
    traces = {"framewise_displacement": unknown} | traces
    dvars = confounds.columns.get(settings.dvars_column)
    traces["dvars"] = unknown if dvars is None else np.concatenate([[0.0], dvars[1:]])
    traces = {name: values[start:] for name, values in traces.items()}
    fd = traces["framewise_displacement"]
    missing = confounds.columns.get("missing_data", unknown)[start:] == 1
    reasons = censor_frames(fd, traces["dvars"], settings, missing)
    if reasons["dvars"].mean() > 0.9:
        notes.append("DVARS flags nearly every frame. Check that --dvars-thresh suits --dvars-type.")
    if settings.dvars_thresh > 10 * traces["dvars"].max() > 0:
        notes.append("--dvars-thresh is over ten times the largest DVARS, so it flags nothing. Check its scale.")
    share, exclusion = reasons["denoising"].mean(), ""
    if share > (settings.max_censored or 1):
        exclusion = f"{share:.1%} of frames censored (--max-censored {settings.max_censored:g})"
    elif settings.max_fd and fd.max() >= settings.max_fd:
        exclusion = f"FD reaches {fd.max():.2f} mm (--max-fd {settings.max_fd:g})"
    return Censored(start, traces, reasons, exclusion, notes)


def _motion_traces(
    confounds: Confounds, repetition_time: float, settings: Censoring
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The six parameters and FD. The table's own FD is used unless the notch changed the parameters."""
    column = "rmsd" if settings.fd_type == "jenkinson" else "framewise_displacement"
    traces, notes = {}, []
    tabled = column in confounds.columns and not settings.band_stop_max
    needed = settings.band_stop_max or ((settings.fd_thresh or settings.max_fd) and not tabled)
    if needed or all(name in confounds.columns for name in MOTION):
        remedy = "Without motion estimates, turn the FD rule off with --fd-thresh 0."
        parameters = np.column_stack([confounds.column(name, remedy=remedy) for name in MOTION])
        if settings.band_stop_max:
            band = motion.aliased_band(settings.band_stop_min / 60, settings.band_stop_max / 60, repetition_time)
            parameters = motion.notch(parameters, band, repetition_time)
            overlap = ", which overlaps slow head motion" if band[0] < motion.SLOW_MOTION_HZ else ""
            notes.append(f"The respiratory notch lies at {band[0]:.3f}-{band[1]:.3f} Hz after aliasing{overlap}.")
        traces = dict(zip(MOTION, parameters.T, strict=True))
        if not tabled:
            measure = motion.jenkinson_fd if settings.fd_type == "jenkinson" else motion.power_fd
            traces["framewise_displacement"] = measure(parameters)
    if tabled:
        traces["framewise_displacement"] = confounds.column(column)
    return traces, notes
