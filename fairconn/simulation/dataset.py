"""A simulated cohort on disk: as fMRIPrep derivatives with an atlas, or as one file of matrices."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import signal

from fairconn.connectome.motion import jenkinson_fd, power_fd
from fairconn.io.files import write_arrays, write_json, write_table
from fairconn.io.images.nifti import write_frames
from fairconn.settings.simulation import Scans
from fairconn.settings.strategies import MOTION
from fairconn.simulation.cohort import SimulatedCohort, region_names, regions_per_hemisphere

REPETITION_TIME = 2.0

# Keeps the scans apart from the other random numbers that come from the same seed.
_SCAN_STREAM = 2
# About half of the grid lies inside the ball, so a parcel gets about four voxels.
_GRID_VOXELS_PER_REGION = 8
_FIELD_OF_VIEW_MM = 140
# The SD of each motion parameter's step, in mm or radians, for each mm of a person's typical displacement.
_STEP_SDS = np.array([0.4, 0.4, 0.4, 0.006, 0.006, 0.006])
# A frame has a jolt with the chance `typical displacement / _MM_PER_JOLT`.
_MM_PER_JOLT = 12
_JOLT_MM = 0.4
# In the image's units: its mean, the SD of the regions' signals, and that of a voxel's noise without and with a jolt.
_BASELINE = 1000
_SIGNAL_SD = 8
_NOISE_SD = 3
_JOLT_NOISE_SD = 63


class SimulatedAtlas(NamedTuple):
    """A volume of labels, from 1 with 0 outside the brain, and its affine."""

    labels: np.ndarray
    affine: np.ndarray


class SimulatedRun(NamedTuple):
    """A run's (n_frames, n_locations) intensities, and the columns of its confounds table."""

    frames: np.ndarray
    confounds: dict[str, np.ndarray]


def write_dataset(folder: Path, cohort: SimulatedCohort, settings: Scans, seed: int = 0) -> None:
    """Write the cohort's participants.tsv and atlases, and its images or its matrices.

    Parameters
    ----------
    folder : Path
    cohort : SimulatedCohort
    settings : Scans
        Which kind of data to write, and how much.
    seed : int
        For the noise in the scans.
    """
    description = {
        "Name": "A simulated cohort",
        "BIDSVersion": "1.11.1",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "fairconn-simulate"}],
    }
    write_json(folder / "dataset_description.json", description)
    write_table(folder / "participants.tsv", cohort.people)
    atlas = simulate_atlas(len(cohort.regions))
    _write_atlas(folder / "atlas-Simulated_dseg", atlas)
    _write_coarser_atlases(folder, atlas, len(cohort.regions))
    if settings.data == "connectomes":
        matrices = cohort.matrices(settings.frames * settings.runs, seed)
        write_arrays(folder / "connectomes.npz", dict(zip(cohort.people["participant_id"], matrices, strict=True)))
    else:
        _write_images(folder, cohort, atlas, settings, seed)


def _write_atlas(stem: Path, atlas: SimulatedAtlas) -> None:
    n_regions = int(atlas.labels.max())
    write_frames(stem.with_suffix(".nii.gz"), [atlas.labels.ravel("F")], atlas.labels.shape, np.int16, atlas.affine)
    write_table(stem.with_suffix(".tsv"), {"index": np.arange(1, n_regions + 1), "name": region_names(n_regions)})


def _write_coarser_atlases(folder: Path, atlas: SimulatedAtlas, n_regions: int) -> None:
    """Merge neighbouring parcels into a third, a half and two thirds as many, for comparing pipelines."""
    half = regions_per_hemisphere(n_regions)
    for coarse_half in {half // 3, half // 2, 2 * half // 3}:
        if coarse_half < 2:
            continue
        merged = (atlas.labels - 1).astype(int) * coarse_half // half + 1
        coarse = SimulatedAtlas(np.where(atlas.labels > 0, merged, 0), atlas.affine)
        _write_atlas(folder / f"atlas-Simulated{2 * coarse_half}_dseg", coarse)


def _write_images(folder: Path, cohort: SimulatedCohort, atlas: SimulatedAtlas, settings: Scans, seed: int) -> None:
    rng = np.random.default_rng([seed, _SCAN_STREAM])
    labels = atlas.labels.ravel("F")
    shape = (*atlas.labels.shape, settings.frames)
    for person, (participant, typical_fd) in enumerate(cohort.people[["participant_id", "motion"]].to_numpy()):
        func = folder / participant / "func"
        for number in range(1, settings.runs + 1):
            run = simulate_run(cohort.series(person, settings.frames, rng), labels, typical_fd, rng)
            stem = f"{participant}_task-rest_run-{number}"
            image = f"{stem}_space-Simulated_desc-preproc_bold"
            write_frames(func / f"{image}.nii.gz", [run.frames.round()], shape, np.int16, atlas.affine, REPETITION_TIME)
            write_json(func / f"{image}.json", {"RepetitionTime": REPETITION_TIME, "SkullStripped": True})
            write_table(func / f"{stem}_desc-confounds_timeseries.tsv", run.confounds)


def simulate_atlas(n_regions: int) -> SimulatedAtlas:
    """Cut a coarse ball into mirrored parcels of about four voxels."""
    # An even number of voxels along each side lets the two hemispheres mirror each other.
    side = 2 * int(np.ceil((_GRID_VOXELS_PER_REGION * n_regions) ** (1 / 3) / 2))
    shape = (side, side, side)
    from_centre = np.indices(shape) - (side - 1) / 2
    in_ball = np.linalg.norm(from_centre, axis=0) < side / 2
    in_ball[side // 2 :] = False  # the left half alone
    x, y, z = np.nonzero(in_ball)
    # Going through slabs two voxels thick keeps each parcel compact.
    order = np.lexsort((x, y, z // 2))

    half = regions_per_hemisphere(n_regions)
    labels = np.zeros(shape, np.int16)
    labels[x[order], y[order], z[order]] = 1 + np.arange(len(order)) * half // len(order)
    labels[side - 1 - x, y, z] = labels[x, y, z] + half
    labels[labels > n_regions] = 0

    voxel_size = _FIELD_OF_VIEW_MM / side
    affine = np.diag([voxel_size, voxel_size, voxel_size, 1])
    affine[:3, 3] = -_FIELD_OF_VIEW_MM / 2 * (side - 1) / side
    return SimulatedAtlas(labels, affine)


def simulate_run(series: np.ndarray, labels: np.ndarray, typical_fd: float, rng: np.random.Generator) -> SimulatedRun:
    """Make a run's intensities from its regions' series, with drift, physiology and jolts of the head.

    Parameters
    ----------
    series : array of shape (n_frames, n_regions)
    labels : array of shape (n_locations,)
        Each voxel's or vertex's region, from 1, with 0 outside the brain.
    typical_fd : float
        About the person's framewise displacement between jolts, in mm.
    rng : Generator
    """
    n_frames = len(series)
    steps = rng.standard_normal((n_frames, len(MOTION))) * typical_fd * _STEP_SDS
    jolts = rng.random(n_frames) < typical_fd / _MM_PER_JOLT
    steps[jolts, :3] += rng.choice([-_JOLT_MM, _JOLT_MM], (jolts.sum(), 3))  # in the translations
    motion = _autoregress(steps, memory=0.95, axis=0)
    motion_columns = dict(zip(MOTION, motion.T, strict=True))

    white_matter, csf, breathing = _autoregress(rng.standard_normal((3, n_frames)), memory=0.7, axis=1)
    drift = np.linspace(-4, 4, n_frames)
    nuisance = 2 * breathing + white_matter + 0.5 * csf + 4 * motion_columns["trans_x"] + drift
    regional = (_BASELINE + _SIGNAL_SD * series + nuisance[:, None]).astype(np.float32)

    inside = labels > 0
    noise_sd = np.where(jolts, _JOLT_NOISE_SD, _NOISE_SD).astype(np.float32)
    noise = rng.standard_normal((n_frames, inside.sum()), np.float32) * noise_sd[:, None]
    frames = np.zeros((n_frames, len(labels)), np.float32)
    frames[:, inside] = regional[:, labels[inside] - 1] + noise

    brain = frames[:, inside]
    dvars = np.sqrt(np.mean(np.diff(brain, axis=0) ** 2, axis=1))
    confounds = {name: values.round(5) for name, values in motion_columns.items()}
    confounds["global_signal"] = brain.mean(axis=1, dtype=float).round(2)
    confounds["white_matter"] = (900 + white_matter).round(2)
    confounds["csf"] = (1200 + csf).round(2)
    confounds["rmsd"] = _from_second_frame(jenkinson_fd(motion)[1:]).round(4)
    confounds["framewise_displacement"] = _from_second_frame(power_fd(motion)[1:]).round(4)
    confounds["dvars"] = _from_second_frame(dvars).round(2)
    return SimulatedRun(frames, confounds)


def _autoregress(innovations: np.ndarray, memory: float, axis: int) -> np.ndarray:
    """Compute ``x_t = memory x_t-1 + innovation_t`` along an axis."""
    return signal.lfilter([1], [1, -memory], innovations, axis=axis)


def _from_second_frame(changes: np.ndarray) -> np.ndarray:
    """Leave the first row empty, as fMRIPrep does for a change since the frame before."""
    return np.insert(changes, 0, np.nan)
