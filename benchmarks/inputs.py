"""Simulated inputs for the benchmarks. Each is made once and kept."""

import json
import zipfile
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd
from scipy.io import savemat
from scipy.spatial import KDTree

from fairconn.io.files import write_table
from fairconn.io.images.nifti import write_frames
from fairconn.settings.simulation import Scans, Simulation
from fairconn.simulation.cohort import simulate_cohort
from fairconn.simulation.dataset import simulate_run, write_dataset

DATA = Path(__file__).resolve().parents[1] / "out" / "benchmarks"
GRID = (91, 109, 91)
AFFINE = np.array([[2.0, 0, 0, -90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])


def kept(make):
    """Call `make(folder, ...)` unless that folder is complete, and return the folder."""

    def cached(*arguments):
        folder = DATA / "-".join([make.__name__, *map(str, arguments)])
        if not (folder / "complete").exists():
            folder.mkdir(parents=True, exist_ok=True)
            make(folder, *arguments)
            (folder / "complete").touch()
        return folder

    return cached


def _runs(folder, labels, n_runs, n_frames, repetition_time, ending):
    """Each run's path and (frames, locations) values, with its sidecar and confounds written."""
    rng = np.random.default_rng(0)
    for run in range(1, n_runs + 1):
        stem = folder / "sub-01" / "func" / f"sub-01_task-rest_run-{run}"
        frames, confounds = simulate_run(rng.standard_normal((n_frames, labels.max())), labels, 0.08, rng)
        write_table(Path(f"{stem}_desc-confounds_timeseries.tsv"), confounds)
        Path(f"{stem}_{ending.partition('.')[0]}.json").write_text(json.dumps({"RepetitionTime": repetition_time}))
        yield Path(f"{stem}_{ending}"), frames


@kept
def volumes(folder, n_runs, n_frames, n_regions):
    """2 mm float32 runs with a 230,000-voxel brain, whose outer 150,000 voxels are parcellated."""
    points = np.moveaxis(np.indices(GRID), 0, -1)
    radius = np.linalg.norm((points - np.array(GRID) // 2) / [35, 45, 35], axis=-1)
    brain = radius < 1
    shell = (radius < 1) & (radius > 0.7)
    labels = np.zeros(GRID, np.int16)
    labels[brain] = (
        1 + KDTree(np.random.default_rng(0).choice(points[shell], n_regions, replace=False)).query(points[brain])[1]
    )
    nb.Nifti1Image(labels * shell, AFFINE).to_filename(folder / "atlas.nii.gz")
    for path, frames in _runs(
        folder,
        labels.ravel("F"),
        n_runs,
        min(n_frames, 300),
        2,
        "space-MNI152NLin6Asym_desc-preproc_bold.nii.gz",
    ):
        copies = max(1, n_frames // 300)
        write_frames(path, [frames] * copies, (*GRID, n_frames), np.float32, AFFINE, 2)
        nb.Nifti1Image(brain.astype(np.uint8), AFFINE).to_filename(str(path).replace("preproc_bold", "brain_mask"))
        table = Path(str(path).partition("_space")[0] + "_desc-confounds_timeseries.tsv")
        write_table(table, pd.concat([pd.read_csv(table, sep="\t").fillna(0)] * copies))


@kept
def dtseries(folder, n_runs, n_frames):
    axis = nb.cifti2.BrainModelAxis
    surfaces = [
        axis.from_surface(np.arange(size), 32492, side)
        for size, side in ((29696, "CortexLeft"), (29716, "CortexRight"))
    ]
    models = (
        surfaces[0] + surfaces[1] + axis.from_mask(np.arange(np.prod(GRID)).reshape(GRID) < 31870, "BrainStem", AFFINE)
    )
    labels = 1 + (np.arange(len(models)) // 20 * 7919) % 419
    table = {code: (f"P{code}", (0, 0, 0, 1)) for code in range(420)}
    nb.Cifti2Image(labels[None].astype(np.float32), (nb.cifti2.LabelAxis(["atlas"], table), models)).to_filename(
        folder / "atlas.dlabel.nii"
    )
    for path, frames in _runs(folder, labels, n_runs, n_frames, 0.72, "space-fsLR_den-91k_bold.dtseries.nii"):
        nb.Cifti2Image(frames, (nb.cifti2.SeriesAxis(0, 0.72, n_frames), models)).to_filename(path)


@kept
def gifti(folder, n_runs, n_frames):
    labels = np.arange(10242) % 200 + 1
    for side in "lr":
        colours = np.column_stack([np.arange(201), np.ones((201, 3), int)])
        nb.freesurfer.write_annot(
            folder / f"{side}h.atlas.annot", labels, colours, ["unknown", *(f"{side}{i}" for i in range(200))]
        )
    for path, frames in _runs(
        folder, np.r_[labels, labels + 200], n_runs, n_frames, 2, "hemi-L_space-fsaverage5_bold.func.gii"
    ):
        for side, half in zip("LR", np.hsplit(frames, 2), strict=True):
            nb.GiftiImage(darrays=list(map(nb.gifti.GiftiDataArray, half))).to_filename(
                str(path).replace("hemi-L", f"hemi-{side}")
            )


@kept
def small_images(folder, n_people):
    write_dataset(folder, simulate_cohort(Simulation(people=n_people, regions=100)), Scans(frames=200))
    (folder / "atlas.nii.gz").write_bytes((folder / "atlas-Simulated_dseg.nii.gz").read_bytes())


@kept
def cohort(folder, n_people, n_regions, n_targets):
    """Matrices in one .npz. `participants.tsv` is complete, and `missing.tsv` lacks 5% of each target."""
    people = simulate_cohort(
        Simulation(
            people=n_people,
            regions=n_regions,
            extra_targets=n_targets,
            n_sites=20,
            focal_share=0.14,
            explainable=0.3,
        )
    )
    rng = np.random.default_rng(0)
    table = people.people
    write_table(folder / "participants.tsv", table)
    scores = table.filter(like="score")
    write_table(folder / "missing.tsv", table.assign(**scores.mask(rng.random(scores.shape) < 0.05)))
    with zipfile.ZipFile(folder / "connectomes.npz", "w") as archive:
        for person, name in enumerate(table["participant_id"]):
            with archive.open(f"{name}.npy", "w") as stream:
                np.save(stream, np.corrcoef(people.series(person, 200, rng).T).astype(np.float32))


@kept
def files(folder, n_people, n_regions, ending):
    """One matrix a person, or for `1D` one time series."""
    people = simulate_cohort(Simulation(people=n_people, regions=n_regions))
    rng = np.random.default_rng(0)
    write_table(folder / "participants.tsv", people.people)
    parcels = nb.cifti2.ParcelsAxis.from_brain_models(
        [
            (name, nb.cifti2.BrainModelAxis.from_surface([i], n_regions, "CortexLeft"))
            for i, name in enumerate(people.regions)
        ]
    )
    for person, name in enumerate(people.people["participant_id"]):
        path = folder / f"{name}.{ending}"
        series = people.series(person, 150 + person % 2, rng)
        matrix = np.corrcoef(series.T)
        if ending == "tsv":
            write_table(path, {"Node": people.regions, **dict(zip(people.regions, matrix, strict=True))})
        elif ending == "1D":
            np.savetxt(path, series, "%.6f")
        elif ending == "mat":
            savemat(path, {"r": matrix})
        elif ending == "npy":
            np.save(path, matrix)
        else:
            nb.Cifti2Image(matrix, (parcels, parcels)).to_filename(path)
