"""A simulated cohort on disk: as fMRIPrep derivatives with an atlas, or as one file of matrices."""

from pathlib import Path

import numpy as np
from scipy import signal

from fairconn.connectome.motion import jenkinson_fd, power_fd
from fairconn.io.files import write_arrays, write_json, write_table
from fairconn.io.images.nifti import write_frames
from fairconn.settings.simulation import Scans
from fairconn.settings.strategies import MOTION
from fairconn.simulation.cohort import SimulatedCohort, region_names

REPETITION_TIME = 2.0


def write_dataset(folder: Path, cohort: SimulatedCohort, settings: Scans, seed: int = 0) -> None:
    description = {"Name": "A simulated cohort", "BIDSVersion": "1.11.1", "DatasetType": "derivative"}
    write_json(folder / "dataset_description.json", description | {"GeneratedBy": [{"Name": "fairconn-simulate"}]})
    write_table(folder / "participants.tsv", cohort.people)
    labels, affine = simulate_atlas(len(cohort.regions))
    _write_atlas(folder / "atlas-Simulated_dseg", labels, affine)
    half = -(-len(cohort.regions) // 2)
    # Coarser atlases, for comparing pipelines, merge neighbouring parcels.
    for size in {half // 3, half // 2, 2 * half // 3} - {0, 1}:
        coarse = np.where(labels > 0, (labels - 1).astype(int) * size // half + 1, 0)
        _write_atlas(folder / f"atlas-Simulated{2 * size}_dseg", coarse, affine)
    if settings.data == "connectomes":
        matrices = cohort.matrices(settings.frames * settings.runs, seed)
        write_arrays(folder / "connectomes.npz", dict(zip(cohort.people["participant_id"], matrices, strict=True)))
        return
    rng = np.random.default_rng([seed, 2])
    for person, (participant, motion) in enumerate(cohort.people[["participant_id", "motion"]].to_numpy()):
        for run in range(1, settings.runs + 1):
            stem = str(folder / participant / "func" / f"{participant}_task-rest_run-{run}")
            frames, confounds = simulate_run(
                cohort.series(person, settings.frames, rng), labels.ravel("F"), motion, rng
            )
            image = f"{stem}_space-Simulated_desc-preproc_bold"
            shape = (*labels.shape, settings.frames)
            write_frames(Path(f"{image}.nii.gz"), [frames.round()], shape, np.int16, affine, REPETITION_TIME)
            write_json(Path(f"{image}.json"), {"RepetitionTime": REPETITION_TIME, "SkullStripped": True})
            write_table(Path(f"{stem}_desc-confounds_timeseries.tsv"), confounds)


def _write_atlas(stem: Path, labels: np.ndarray, affine: np.ndarray) -> None:
    write_frames(stem.with_suffix(".nii.gz"), [labels.ravel("F")], labels.shape, np.int16, affine)
    write_table(
        stem.with_suffix(".tsv"), {"index": np.arange(labels.max()) + 1, "name": region_names(int(labels.max()))}
    )


def simulate_atlas(n_regions: int) -> tuple[np.ndarray, np.ndarray]:
    """A coarse ball, cut into mirrored parcels of about four voxels."""
    side = 2 * int(np.ceil((8 * n_regions) ** (1 / 3) / 2))
    centres = np.moveaxis(np.indices((side,) * 3), 0, -1) - (side - 1) / 2
    left = np.argwhere((np.linalg.norm(centres, axis=-1) < side / 2) & (centres[..., 0] < 0))
    left = left[np.lexsort((left[:, 0], left[:, 1], left[:, 2] // 2))]
    half = -(-n_regions // 2)
    labels = np.zeros((side,) * 3, np.int16)
    labels[tuple(left.T)] = 1 + np.arange(len(left)) * half // len(left)
    labels += np.where(labels[::-1] > 0, labels[::-1] + half, 0).astype(np.int16)
    affine = np.diag([140 / side] * 3 + [1])
    affine[:3, 3] = -70 * (side - 1) / side
    return np.where(labels <= n_regions, labels, 0), affine


def simulate_run(
    series: np.ndarray, labels: np.ndarray, typical_fd: float, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """(frames, locations) intensities with drift, physiology and motion spikes, and their confounds table."""
    n_frames = len(series)
    steps = rng.standard_normal((n_frames, 6)) * typical_fd * np.repeat([0.4, 0.006], 3)
    jolts = rng.random(n_frames) < typical_fd / 12
    steps[jolts, :3] += rng.choice([-0.4, 0.4], (jolts.sum(), 3))
    motion = signal.lfilter([1], [1, -0.95], steps, axis=0)
    white_matter, csf, breathing = signal.lfilter([1], [1, -0.7], rng.standard_normal((3, n_frames)))
    nuisance = 2 * breathing + white_matter + 0.5 * csf + 4 * motion[:, 0] + np.linspace(-4, 4, n_frames)
    inside = labels > 0
    frames = np.zeros((n_frames, len(labels)), np.float32)
    noise = rng.standard_normal((n_frames, inside.sum()), np.float32) * (3 + 60 * jolts[:, None]).astype(np.float32)
    frames[:, inside] = (1000 + 8 * series + nuisance[:, None]).astype(np.float32)[:, labels[inside] - 1] + noise
    dvars = np.sqrt(np.mean(np.diff(frames[:, inside], axis=0) ** 2, axis=1))
    confounds = dict(zip(MOTION, motion.T.round(5), strict=True)) | {
        "global_signal": frames[:, inside].mean(axis=1, dtype=float).round(2),
        "white_matter": (900 + white_matter).round(2),
        "csf": (1200 + csf).round(2),
        "rmsd": np.r_[np.nan, jenkinson_fd(motion)[1:]].round(4),
        "framewise_displacement": np.r_[np.nan, power_fd(motion)[1:]].round(4),
        "dvars": np.r_[np.nan, dvars].round(2),
    }
    return frames, confounds
