"""The QC of runs and of their means, and the arrays that a participant's report draws."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fairconn.io.provenance import MeanQuality, RunQuality
from fairconn.study.participant.plan import Mean
from fairconn.study.participant.stages import RunResult

_MOST_CARPET_FRAMES = 400
_MOST_CARPET_PARCELS = 200
_LARGEST_CARPET_Z = 9


def assess_run(result: RunResult, name: str, strategy: str, notes: list[str]) -> RunQuality:
    """Measure one run under one recipe. Coverage is that of the first atlas."""
    keep = result.frames.keep
    displacement = result.frames.motion["framewise_displacement"]
    parcels = result.parcellations[0]
    return RunQuality(
        strategy=strategy,
        included=not result.denoised.exclusion,
        reason=result.denoised.exclusion or None,
        mean_fd=float(displacement.mean()),
        max_fd=float(displacement.max()),
        mean_dvars=float(result.frames.motion["dvars"].mean()),
        dummy_scans=result.frames.dummy_scans,
        frames=len(keep),
        frames_kept=int(keep.sum()),
        seconds_kept=round(float(keep.sum() * result.repetition_time), 6),
        degrees_of_freedom=float(result.denoised.degrees_of_freedom),
        mean_coverage=float(parcels.coverage.mean()),
        parcels_missing=int(np.isnan(parcels.values).all(axis=0).sum()),
        name=name,
        notes=notes,
    )


def assess_mean(mean: Mean, runs: Sequence[RunQuality], participant: str, pipeline: str) -> MeanQuality:
    """Sum up a mean's runs, and say whether enough is left of them."""
    kept = [run for run in runs if run.included]
    seconds_kept = sum(run.seconds_kept for run in kept)
    min_time = mean.recipe.averaging.min_time
    reason = None
    if not kept:
        reason = "every run is excluded"
    elif seconds_kept < min_time:
        reason = f"{seconds_kept:g} s kept (--min-time {min_time:g})"

    described = kept or runs  # an excluded person's motion still matters to the audit
    return MeanQuality(
        participant_id=f"sub-{participant}",
        strategy=mean.recipe.name,
        pipeline=pipeline,
        included=reason is None,
        reason=reason,
        runs=len(runs),
        runs_kept=len(kept),
        seconds_kept=seconds_kept,
        mean_fd=_mean_of_known([run.mean_fd for run in described]),
        mean_dvars=_mean_of_known([run.mean_dvars for run in described]),
        mean_coverage=_mean_of_known([run.mean_coverage for run in described]),
        degrees_of_freedom=float(sum(run.degrees_of_freedom for run in kept)),
        name=mean.names.stem,
    )


def _mean_of_known(values: Sequence[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return float(np.mean(known)) if known else math.nan


def plotted_arrays(result: RunResult, atlas_label: str) -> dict[str, Any]:
    """Gather a run's traces, and its first atlas's carpets and matrix, so that a report needs OUTPUT alone."""
    keep = result.frames.keep
    parcels = result.parcellations[0]
    raw_series = parcels.values[result.frames.dummy_scans :]
    arrays = {
        "keep": keep,
        "fd": result.frames.motion["framewise_displacement"],
        "dvars": result.frames.motion["dvars"],
        "atlas": atlas_label,
        "names": parcels.names,
        "coverage": parcels.coverage,
        "before": _carpet(raw_series, keep),
    }
    if not result.denoised.exclusion:
        cleaned_series = np.full(raw_series.shape, np.nan)
        cleaned_series[keep] = result.denoised.timeseries[0].values
        arrays["after"] = _carpet(cleaned_series, keep)
        arrays["matrix"] = result.matrices[0].values.astype(np.float16)
    return arrays


def _carpet(series: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Thin (frames, parcels) series, and give them as (parcels, frames) z-scores against the kept frames."""
    n_frames, n_parcels = series.shape
    frame_step = math.ceil(n_frames / _MOST_CARPET_FRAMES)
    parcel_step = math.ceil(n_parcels / _MOST_CARPET_PARCELS)
    series = series[:, ::parcel_step]
    typical = series[keep] if keep.sum() > 2 else series
    scores = (series[::frame_step] - typical.mean(axis=0)) / typical.std(axis=0).clip(1e-30)
    return scores.clip(-_LARGEST_CARPET_Z, _LARGEST_CARPET_Z).astype(np.float16).T
