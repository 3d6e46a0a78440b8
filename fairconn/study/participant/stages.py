"""The four stages from a run's images to its matrices, as plain functions.

The command and the public Nipype nodes both call these.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fairconn.connectome.censoring import censor_run
from fairconn.connectome.confounds import Confounds, build_regressors
from fairconn.connectome.correlation import connectivity
from fairconn.connectome.denoising import Denoiser
from fairconn.connectome.plausibility import judge_coverage, judge_edges
from fairconn.errors import FaultyRunError
from fairconn.io.confounds import read_confounds
from fairconn.io.images import find_repetition_time, open_bold
from fairconn.settings.participant import Censoring, Connectivity, Denoising, Parcels
from fairconn.settings.strategies import MOTION, STRATEGIES
from fairconn.study.participant.choice import Choice
from fairconn.study.participant.dense import write_denoised
from fairconn.study.participant.extraction import Parcellation, brain_mask, extract

Columns = dict[str, np.ndarray]

# With fewer frames to spare than this, a fit leaves only round-off.
_FEWEST_SPARE_FRAMES = 3
# How the reason for a run's exclusion starts, where its data could not be used at all.
FAULTY = "faulty data: "


class RegionTable(NamedTuple):
    """Values with a column for each named region: series of shape (n_frames, n_regions), or a square matrix."""

    names: list[str]
    values: np.ndarray


@dataclass(frozen=True)
class Parcellated:
    """What the images of a run give.

    Attributes
    ----------
    parcellations : list of Parcellation
        One for each atlas.
    signals : dict of arrays of shape (n_frames,)
        The signals that the confounds files lack, computed from the images.
    confounds : Confounds
        The files' columns, together with those signals.
    repetition_time : float
        In seconds.
    """

    parcellations: list[Parcellation]
    signals: Columns
    confounds: Confounds
    repetition_time: float
    notes: list[str]


@dataclass(frozen=True)
class FrameMask:
    """Which frames of a run are used. All its arrays start after the dummy scans.

    Attributes
    ----------
    outliers : dict of arrays of 0 and 1
        A column for each reason to censor a frame, and their union as ``denoising``.
    motion : dict of arrays
        The motion parameters, FD and DVARS that were used.
    exclusion : str
        Why the run is excluded; empty if it is not.
    """

    dummy_scans: int
    outliers: Columns
    motion: Columns = field(default_factory=dict)
    exclusion: str = ""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def keeping_all(cls, n_frames: int, dummy_scans: int) -> Self:
        """Make the mask that drops the dummy scans of a run, and censors nothing."""
        return cls(dummy_scans, {"denoising": np.zeros(n_frames - dummy_scans, np.int8)})

    @property
    def keep(self) -> np.ndarray:
        """True for each frame that is not censored."""
        return self.outliers["denoising"] == 0


@dataclass(frozen=True)
class Denoised:
    """A run's cleaned series.

    Attributes
    ----------
    timeseries : list of RegionTable
        The kept frames of each atlas; none for an excluded run.
    regressors : dict of arrays
        The nuisance regressors, before filtering.
    degrees_of_freedom : float
        What censoring, regressors and bandwidth leave; NaN where censoring had excluded the run.
    exclusion : str
        Why the run is excluded, by censoring or here; empty if it is not.
    """

    timeseries: list[RegionTable] = field(default_factory=list)
    regressors: Columns = field(default_factory=dict)
    degrees_of_freedom: float = np.nan
    exclusion: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RunResult:
    """What the four stages made of one run under one recipe.

    Attributes
    ----------
    matrices : list of RegionTable
        Each kind of the first atlas, then of the next; none for an excluded run.
    dense_files : list of Path
        The denoised image, if one was written.
    notes : list of str
        What the stages want the user to know.
    """

    parcellations: list[Parcellation]
    repetition_time: float
    frames: FrameMask
    denoised: Denoised
    matrices: list[RegionTable]
    dense_files: list[Path]
    notes: list[str]


def parcellate(
    choice: Choice,
    settings: Parcels,
    *,
    signals: Collection[str],
    confounds_files: Sequence[Path],
    sidecar_files: Sequence[Path],
    repetition_time: float | None,
    work_dir: Path,
    exclude_faulty: bool = False,
) -> Parcellated:
    """Stream a run once, for every atlas's parcel means and for the signals that its confounds lack.

    Parameters
    ----------
    signals : collection of str
        The confounds columns that later stages will need.
    repetition_time : float or None
        In seconds. Without it, the sidecars and then the header are asked.
    exclude_faulty : bool, default False
        Whether a run without any covered parcel is passed on, for `denoise` to exclude. Otherwise it is an error.
    """
    bold = open_bold(choice.image.files)
    notes: list[str] = []
    if not repetition_time:
        repetition_time, notes = find_repetition_time(choice.image.files[0], bold.repetition_time, sidecar_files)
    tabled = read_confounds(confounds_files, bold.n_frames)
    lacking = set(signals) - set(tabled.columns)
    extracted = extract(choice, bold, settings.atlases, lacking, settings.min_coverage, work_dir)
    for atlas, parcellation in zip(settings.atlases, extracted.parcellations, strict=True):
        if np.isnan(parcellation.values).all() and not exclude_faulty:
            raise FaultyRunError(
                f"No parcel of {atlas} is covered by {choice.image.files[0]}. Check that they are in one space."
            )
    return Parcellated(
        parcellations=extracted.parcellations,
        signals=extracted.signals,
        confounds=replace(tabled, columns={**extracted.signals, **tabled.columns}),
        repetition_time=float(repetition_time),
        notes=notes + extracted.notes,
    )


def censor(
    confounds: Confounds, repetition_time: float, settings: Censoring, *, exclude_faulty: bool = False
) -> FrameMask:
    """Drop the dummy scans, censor frames on FD and DVARS, and say whether the run is excluded.

    With `exclude_faulty`, a run that is too short or lacks a measure is excluded. Otherwise it is an error.
    """
    try:
        censored = censor_run(confounds, repetition_time, settings)
    except FaultyRunError as fault:
        if not exclude_faulty:
            raise
        unknown = np.full(confounds.n_frames, np.nan)
        motion = {"framewise_displacement": unknown, "dvars": unknown}
        return FrameMask(0, {"denoising": np.ones(confounds.n_frames, np.int8)}, motion, FAULTY + fault.message)
    outliers = {reason: mask.astype(np.int8) for reason, mask in censored.reasons.items()}
    return FrameMask(censored.dummy_scans, outliers, censored.traces, censored.exclusion, censored.notes)


def denoise(
    series: Sequence[RegionTable],
    confounds: Confounds,
    frames: FrameMask,
    repetition_time: float,
    strategy: str,
    settings: Denoising,
    *,
    exclude_faulty: bool = False,
) -> Denoised:
    """Regress nuisance signals out of each atlas's series, and band-pass them.

    Parameters
    ----------
    series : sequence of RegionTable
        All the frames, dummy scans included.
    strategy : str
        The name of the nuisance regressors.
    exclude_faulty : bool, default False
        Whether a run that lacks a regressor, or every parcel, is excluded. Otherwise it is an error.
    """
    if frames.exclusion:
        return Denoised(exclusion=frames.exclusion)
    try:
        for table in series:
            exclusion = judge_coverage(table.values, settings.max_missing_parcels)
            if exclusion:
                return Denoised(exclusion=exclusion)
        denoised = _clean(series, confounds, frames, repetition_time, strategy, settings)
    except FaultyRunError as fault:
        if not exclude_faulty:
            raise
        return Denoised(exclusion=FAULTY + fault.message)
    for table in denoised.timeseries:
        exclusion = judge_edges(table.values)
        if exclusion:
            return replace(denoised, timeseries=[], exclusion=exclusion)
    return denoised


def _clean(
    series: Sequence[RegionTable],
    confounds: Confounds,
    frames: FrameMask,
    repetition_time: float,
    strategy: str,
    settings: Denoising,
) -> Denoised:
    # A respiratory notch may have changed the motion parameters, so they come from the censoring.
    columns = dict(confounds.columns)
    for name in MOTION:
        if name in frames.motion:
            columns[name] = np.pad(frames.motion[name], (frames.dummy_scans, 0))
    regressors, notes = build_regressors(
        replace(confounds, columns=columns), STRATEGIES[strategy], settings.extra_regressors, frames.dummy_scans
    )

    n_kept = int(frames.keep.sum())
    degrees_of_freedom = 0.0
    if n_kept >= _FEWEST_SPARE_FRAMES:
        denoiser = _make_denoiser(regressors, frames, repetition_time, settings)
        degrees_of_freedom = denoiser.degrees_of_freedom
        has_spare_frames = n_kept - denoiser.basis.shape[1] >= _FEWEST_SPARE_FRAMES
        meets_limit = not settings.min_dof or degrees_of_freedom >= settings.min_dof
        if has_spare_frames and meets_limit:
            cleaned = [RegionTable(names, denoiser(values[frames.dummy_scans :])) for names, values in series]
            return Denoised(cleaned, regressors, degrees_of_freedom, notes=notes)

    exclusion = (
        f"{degrees_of_freedom:.1f} degrees of freedom left by {n_kept} kept frames and {len(regressors)} regressors "
        f"(--min-dof {settings.min_dof:g})"
    )
    return Denoised([], regressors, degrees_of_freedom, exclusion, notes)


def connect(series: RegionTable, settings: Connectivity) -> list[RegionTable]:
    """Correlate every region with every other. There is one matrix of r for each of `settings.kinds`."""
    return [
        RegionTable(series.names, connectivity(series.values, kind, settings.partial_ridge)) for kind in settings.kinds
    ]


def denoise_image(
    bold_files: Sequence[Path],
    out_files: Sequence[Path],
    *,
    mask_file: Path | None,
    regressors: Mapping[str, np.ndarray],
    frames: FrameMask,
    repetition_time: float,
    settings: Denoising,
    fwhm: float,
    work_dir: Path,
) -> None:
    """Clean every voxel or vertex as `denoise` cleaned the parcels, smooth by `fwhm` mm, and save the kept frames."""
    bold = open_bold(bold_files)
    denoiser = _make_denoiser(regressors, frames, repetition_time, settings)
    write_denoised(bold, brain_mask(bold, mask_file), denoiser, fwhm, out_files, work_dir)


def _make_denoiser(
    regressors: Mapping[str, np.ndarray], frames: FrameMask, repetition_time: float, settings: Denoising
) -> Denoiser:
    keep = frames.keep
    # The shape is given, since there may be no regressors.
    design = np.array(list(regressors.values())).reshape(len(regressors), len(keep)).T
    return Denoiser(design, keep, repetition_time, settings)
