"""Small simulated scans in the layouts that fairconn reads, written with nibabel alone."""

import json
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd

from fairconn.simulation.dataset import simulate_atlas, simulate_run

LABELS, AFFINE = simulate_atlas(8)
SPACE = "space-MNI152NLin6Asym"
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
MESH = 60


def save_volume(path, values, affine=AFFINE, repetition_time=2.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nb.Nifti1Image(values, affine)
    if values.ndim == 4:
        image.header["pixdim"][4] = repetition_time
        image.header.set_xyzt_units("mm", "sec")
    image.to_filename(path)
    return path


def save_table(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(table).to_csv(path, sep="\t", index=False, na_rep="n/a")
    return path


def save_atlas(folder, labels=LABELS, affine=AFFINE, name="Toy", codes=range(1, 9)):
    save_table(folder / f"atlas-{name}_dseg.tsv", {"index": list(codes), "name": [f"{name}{code}" for code in codes]})
    return save_volume(folder / f"atlas-{name}_dseg.nii.gz", labels, affine)


def make_run(seed=0, n_frames=200, labels=LABELS, spikes=(50, 120)):
    """Intensities with the labels' shape and then frames, and an fMRIPrep table whose only spikes are these."""
    rng = np.random.default_rng(seed)
    series = rng.standard_normal((n_frames, 3)) @ rng.standard_normal((3, labels.max()))
    frames, confounds = simulate_run(series + rng.standard_normal(series.shape), labels.ravel(), 0.05, rng)
    confounds = pd.DataFrame(confounds).astype(float)
    confounds.loc[1:, ["rmsd", "framewise_displacement", "dvars"]] = rng.uniform(0.5, 1, (n_frames - 1, 3)) * [
        0.1,
        0.2,
        30,
    ]
    confounds.loc[list(spikes), ["rmsd", "framewise_displacement"]] = [0.5, 0.9]
    return frames.T.reshape(*labels.shape, n_frames).copy(), confounds


def save_run(root, bold, confounds, scan="sub-01_task-rest", space=SPACE, affine=AFFINE, sidecar=2.0, header=2.0):
    folder = Path(root, *(part for part in scan.split("_") if part.startswith(("sub-", "ses-"))), "func")
    stem = "_".join(filter(None, [scan, space]))
    path = save_volume(folder / f"{stem}_desc-preproc_bold.nii.gz", bold, affine, header)
    if sidecar is not None:
        (folder / f"{stem}_desc-preproc_bold.json").write_text(json.dumps({"RepetitionTime": sidecar}))
    if confounds is not None:
        save_table(folder / f"{scan}_desc-confounds_timeseries.tsv", confounds)
    return path


def parcel_means(bold, labels=LABELS):
    """(frames, parcels), over the locations that vary."""
    varies = np.ptp(bold, axis=-1) > 0
    return np.column_stack(
        [bold[(labels == code) & varies].mean(axis=0, dtype=float) for code in np.unique(labels[labels > 0])]
    )


def grayordinates():
    """Two small hemispheres and a thalamus, with each grayordinate's parcel; the thalamus has none."""
    axis = nb.cifti2.BrainModelAxis
    thalamus = axis.from_mask(LABELS == 1, "CIFTI_STRUCTURE_THALAMUS_LEFT", AFFINE)
    surfaces = [axis.from_surface(np.arange(MESH), MESH, side) for side in ("CortexLeft", "CortexRight")]
    return surfaces[0] + surfaces[1] + thalamus, np.r_[np.arange(2 * MESH) // 15 + 1, np.zeros(len(thalamus), int)]


def save_dtseries(path, values, repetition_time=0.72, models=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    axes = (
        nb.cifti2.SeriesAxis(0, repetition_time, values.shape[1]),
        grayordinates()[0] if models is None else models,
    )
    nb.Cifti2Image(values.T, axes).to_filename(path)
    return path


def save_dlabel(folder):
    models, labels = grayordinates()
    table = {code: (f"P{code}" if code else "???", (0.5, 0.5, 0.5, 1)) for code in range(9)}
    path = folder / "toy.dlabel.nii"
    nb.Cifti2Image(labels[None].astype(np.float32), (nb.cifti2.LabelAxis(["toy"], table), models)).to_filename(path)
    return path


def save_gifti(path, values, encoding="B64GZ"):
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = [nb.gifti.GiftiDataArray(frame.astype(np.float32), encoding=encoding) for frame in values.T]
    nb.GiftiImage(darrays=arrays).to_filename(path)
    return path


def save_hcp_run(
    root, participant="100307", name="rfMRI_REST1_LR", endings=("_Atlas_hp2000_clean",), seed=0, n_frames=300
):
    """Returns the grayordinates' values and the confounds that the motion files hold."""
    labels = grayordinates()[1]
    values, confounds = make_run(seed, n_frames, np.where(labels, labels, 9))
    folder = root / participant / "MNINonLinear" / "Results" / name
    for ending in endings:
        save_dtseries(folder / f"{name}{ending}.dtseries.nii", values)
    motion = confounds[MOTION].to_numpy() * np.repeat([1, 180 / np.pi], 3)
    np.savetxt(folder / "Movement_Regressors.txt", np.hstack([motion, np.diff(motion, axis=0, prepend=motion[:1])]))
    np.savetxt(folder / "Movement_RelativeRMS.txt", confounds["rmsd"].fillna(0))
    np.savetxt(folder / "Movement_AbsoluteRMS.txt", np.full(n_frames, 9.0))
    return values, confounds
