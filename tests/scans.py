"""Small simulated scans in the layouts that fairconn reads, written with nibabel alone.

Each `save_*` function makes the folders that it needs, and returns the path of its main file unless it says otherwise.
"""

import json

import nibabel as nb
import numpy as np
import pandas as pd

from fairconn.simulation.dataset import simulate_atlas, simulate_run

# A volume of eight parcels.
LABELS, AFFINE = simulate_atlas(8)
SPACE = "space-MNI152NLin6Asym"
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
# The vertices of a hemisphere, and of a parcel on it.
MESH = 60
PARCEL_SIZE = 15


def save_volume(path, values, affine=AFFINE, repetition_time=2.0):
    """Write a 3D or a 4D NIfTI image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nb.Nifti1Image(values, affine)
    if values.ndim == 4:
        image.header["pixdim"][4] = repetition_time
        image.header.set_xyzt_units("mm", "sec")
    image.to_filename(path)
    return path


def save_table(path, table):
    """Write anything that pandas takes for a table as a BIDS TSV."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(table).to_csv(path, sep="\t", index=False, na_rep="n/a")
    return path


def save_atlas(folder, labels=LABELS, affine=AFFINE, name="Toy", codes=range(1, 9)):
    """Write a volume atlas, and a table that names its regions Toy1, Toy2 and so on."""
    save_table(folder / f"atlas-{name}_dseg.tsv", {"index": list(codes), "name": [f"{name}{code}" for code in codes]})
    return save_volume(folder / f"atlas-{name}_dseg.nii.gz", labels, affine)


def make_run(seed=0, n_frames=200, labels=LABELS, spikes=(50, 120)):
    """Simulate intensities of shape (*labels.shape, n_frames), and an fMRIPrep table whose only spikes are these."""
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal((n_frames, 3)) @ rng.standard_normal((3, labels.max()))
    series = shared + rng.standard_normal(shared.shape)
    frames, columns = simulate_run(series, labels.ravel(), 0.05, rng)

    confounds = pd.DataFrame(columns).astype(float)
    # All of these stay under the default limits of censoring.
    largest = {"rmsd": 0.1, "framewise_displacement": 0.2, "dvars": 30}
    confounds.loc[1:, list(largest)] = rng.uniform(0.5, 1, (n_frames - 1, 3)) * list(largest.values())
    confounds.loc[list(spikes), "rmsd"] = 0.5
    confounds.loc[list(spikes), "framewise_displacement"] = 0.9
    return frames.T.reshape(*labels.shape, n_frames).copy(), confounds


def save_run(root, bold, confounds, scan="sub-01_task-rest", space=SPACE, affine=AFFINE, sidecar=2.0, header=2.0):
    """Write a run as fMRIPrep does.

    `sidecar` and `header` are the repetition times that each states. A `sidecar` or `confounds` of None is left out.
    """
    parents = [entity for entity in scan.split("_") if entity.startswith(("sub-", "ses-"))]
    folder = root.joinpath(*parents, "func")
    stem = f"{scan}_{space}" if space else scan
    path = save_volume(folder / f"{stem}_desc-preproc_bold.nii.gz", bold, affine, header)
    if sidecar is not None:
        (folder / f"{stem}_desc-preproc_bold.json").write_text(json.dumps({"RepetitionTime": sidecar}))
    if confounds is not None:
        save_table(folder / f"{scan}_desc-confounds_timeseries.tsv", confounds)
    return path


def parcel_means(bold, labels=LABELS):
    """Average each parcel's locations that vary, in the plainest way. The result is (frames, parcels)."""
    varies = np.ptp(bold, axis=-1) > 0
    means = []
    for code in np.unique(labels[labels > 0]):
        means.append(bold[(labels == code) & varies].mean(axis=0, dtype=float))
    return np.column_stack(means)


def grayordinates():
    """Give two small hemispheres and a thalamus, and each grayordinate's parcel. The thalamus has none."""
    left = nb.cifti2.BrainModelAxis.from_surface(np.arange(MESH), MESH, "CortexLeft")
    right = nb.cifti2.BrainModelAxis.from_surface(np.arange(MESH), MESH, "CortexRight")
    thalamus = nb.cifti2.BrainModelAxis.from_mask(LABELS == 1, "CIFTI_STRUCTURE_THALAMUS_LEFT", AFFINE)
    cortical_labels = np.arange(2 * MESH) // PARCEL_SIZE + 1
    labels = np.concatenate([cortical_labels, np.zeros(len(thalamus), int)])
    return left + right + thalamus, labels


def save_dtseries(path, values, repetition_time=0.72, models=None):
    """Write (grayordinates, frames) values, by default at `grayordinates()`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if models is None:
        models, _ = grayordinates()
    frames = nb.cifti2.SeriesAxis(0, repetition_time, values.shape[1])
    nb.Cifti2Image(values.T, (frames, models)).to_filename(path)
    return path


def save_dlabel(folder):
    """Write the parcels of `grayordinates()`, named P1 to P8."""
    models, labels = grayordinates()
    grey = (0.5, 0.5, 0.5, 1)
    table = {0: ("???", grey)}
    for code in range(1, 9):
        table[code] = (f"P{code}", grey)
    path = folder / "toy.dlabel.nii"
    values = labels[np.newaxis].astype(np.float32)
    nb.Cifti2Image(values, (nb.cifti2.LabelAxis(["toy"], table), models)).to_filename(path)
    return path


def save_gifti(path, values, encoding="B64GZ"):
    """Write one hemisphere's (vertices, frames) values."""
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = [nb.gifti.GiftiDataArray(frame.astype(np.float32), encoding=encoding) for frame in values.T]
    nb.GiftiImage(darrays=arrays).to_filename(path)
    return path


def save_hcp_run(
    root, participant="100307", name="rfMRI_REST1_LR", endings=("_Atlas_hp2000_clean",), seed=0, n_frames=300
):
    """Write a run as HCP does. Returns the grayordinates' values, and the confounds that the motion files hold."""
    _, labels = grayordinates()
    with_thalamus = np.where(labels, labels, 9)  # so that it has a signal too
    values, confounds = make_run(seed, n_frames, with_thalamus)
    folder = root / participant / "MNINonLinear" / "Results" / name
    for ending in endings:
        save_dtseries(folder / f"{name}{ending}.dtseries.nii", values)

    motion = confounds[MOTION].to_numpy(copy=True)
    motion[:, 3:] = np.degrees(motion[:, 3:])
    differences = np.diff(motion, axis=0, prepend=motion[:1])
    np.savetxt(folder / "Movement_Regressors.txt", np.hstack([motion, differences]))
    np.savetxt(folder / "Movement_RelativeRMS.txt", confounds["rmsd"].fillna(0))
    np.savetxt(folder / "Movement_AbsoluteRMS.txt", np.full(n_frames, 9.0))
    return values, confounds
