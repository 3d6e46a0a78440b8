"""Confounds tables: fMRIPrep's, HCP's motion files, and ABCD-BIDS's. All come out in fMRIPrep's terms."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from fairconn.connectome.confounds import Confounds
from fairconn.errors import InputError
from fairconn.io.files import fingerprint, read_json, read_text
from fairconn.io.series import read_numeric_columns
from fairconn.settings.strategies import MOTION


def read_confounds(paths: Sequence[Path], n_frames: int = 0, computed: Sequence[Path] = ()) -> Confounds:
    """Join the files' columns. Of two with one name, the first file's is used, and `computed` come last."""
    columns: dict[str, np.ndarray] = {}
    compcor: dict[str, list[str]] = {}
    for path in (*paths, *computed):
        found = _read(path, fingerprint([path]))
        n_frames = n_frames or max(map(len, found.values()), default=0)
        if path.name == "Movement_RelativeRMS.txt" and len(found["rmsd"]) == n_frames - 1:
            found = {"rmsd": np.concatenate([[0.0], found["rmsd"]])}
        for rows in {len(values) for values in found.values()} - {n_frames}:
            raise InputError(f"{path} has {rows} rows, but the run has {n_frames} frames. Give the run's own table.")
        columns = found | columns
        if path.with_suffix(".json").exists() and any("_comp_cor_" in name for name in found):
            compcor = _compcor_columns(path.with_suffix(".json"), found) | compcor
    return Confounds(columns, n_frames, str(paths[0]) if paths else "this run, which has no confounds table", compcor)


@lru_cache(maxsize=4)
def _read(path: Path, version: str) -> dict[str, np.ndarray]:
    if path.name == "Movement_RelativeRMS.txt":
        return {"rmsd": _numbers(path, read_text(path).splitlines(), [0])[:, 0]}
    if path.name == "Movement_Regressors.txt":
        return _in_radians(_numbers(path, read_text(path).splitlines(), range(6)))
    header, *rows = read_text(path).splitlines() or [""]
    if "rot_x_degrees" in header:  # ABCD-BIDS, where spaces may separate the columns
        wanted = [f"{name}_{'mm' if 'trans' in name else 'degrees'}" for name in MOTION]
        if set(wanted) <= set(header.split()):
            return _in_radians(_numbers(path, rows, [header.split().index(name) for name in wanted]))
    if "FramewiseDisplacement" in header:
        raise InputError(
            f"{path} has the columns of fMRIPrep 1.1 or earlier, which is not supported. Use 1.2 or later."
        )
    return read_numeric_columns(path)


def _numbers(path: Path, lines: list[str], columns: Sequence[int]) -> np.ndarray:
    try:
        return np.loadtxt(lines, usecols=columns, ndmin=2)
    except ValueError as error:
        raise InputError(f"{path} is not a table of numbers: {error} Download it again.") from None


def _in_radians(motion: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(MOTION, [*motion.T[:3], *np.radians(motion.T[3:])], strict=True))


def _compcor_columns(sidecar: Path, columns: dict[str, np.ndarray]) -> dict[str, list[str]]:
    """Before 21.0 all masks share one prefix, so only the sidecar tells them apart."""
    described = read_json(sidecar)
    usable = [name for name in columns if "_comp_cor_" in name and np.isfinite(columns[name]).any()]
    usable.sort(key=lambda name: int(name.rpartition("_")[2]))
    return {mask: [name for name in usable if described.get(name, {}).get("Mask") == mask] for mask in ("WM", "CSF")}
