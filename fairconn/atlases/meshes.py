"""Cortical meshes, for smoothing and for drawing, by their number of vertices."""

from typing import Any

import nibabel as nb
import numpy as np

from fairconn.atlases.cache import Remote, templateflow

MESH_SIZES = {"fsLR": 32492, "fsaverage5": 10242, "fsaverage6": 40962, "fsaverage": 163842}
_DENSITIES = {10242: "10k", 40962: "41k", 163842: "164k"}


def mesh_files(size: int, hemisphere: str, inflated: bool = False) -> list[Remote]:
    """The files whose mean is the mid-thickness mesh, or the inflated one where there is one."""
    if size == MESH_SIZES["fsLR"]:
        return [
            templateflow("fsLR", f"den-32k_hemi-{hemisphere}_{'inflated' if inflated else 'midthickness'}.surf.gii")
        ]
    surfaces = ("white", "pial") if size in _DENSITIES else ()
    return [templateflow("fsaverage", f"hemi-{hemisphere}_den-{_DENSITIES[size]}_{kind}.surf.gii") for kind in surfaces]


def load_mesh(size: int, hemisphere: str, inflated: bool = False) -> tuple[np.ndarray, np.ndarray] | None:
    """Points in mm and triangles; None if the mesh is not in the cache."""
    paths = [remote.find() for remote in mesh_files(size, hemisphere, inflated)]
    images: list[Any] = [nb.load(path) for path in paths if path]
    if not images or len(images) < len(paths):
        return None
    return np.mean([image.agg_data("pointset") for image in images], axis=0), images[0].agg_data("triangle")
