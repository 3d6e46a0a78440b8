"""Cortical meshes, for smoothing and for drawing, by their number of vertices."""

from typing import NamedTuple, cast

import nibabel as nb
import numpy as np

from fairconn.atlases.cache import Remote, templateflow

# The vertices in one hemisphere of each space.
MESH_SIZES = {"fsLR": 32492, "fsaverage5": 10242, "fsaverage6": 40962, "fsaverage": 163842}
# TemplateFlow's `den-` label for each size of fsaverage.
_FSAVERAGE_DENSITIES = {10242: "10k", 40962: "41k", 163842: "164k"}


class Mesh(NamedTuple):
    """One hemisphere's surface.

    Attributes
    ----------
    points : array of shape (n_vertices, 3)
        The vertices' positions in mm.
    triangles : int array of shape (n_triangles, 3)
        The numbers of each triangle's vertices.
    """

    points: np.ndarray
    triangles: np.ndarray


def mesh_files(size: int, hemisphere: str, inflated: bool = False) -> list[Remote]:
    """List the files whose mean is a mesh. The parameters are those of `load_mesh`, and an unknown size has no file."""
    if size == MESH_SIZES["fsLR"]:
        surface = "inflated" if inflated else "midthickness"
        return [templateflow("fsLR", f"den-32k_hemi-{hemisphere}_{surface}.surf.gii")]
    if size in _FSAVERAGE_DENSITIES:
        stem = f"hemi-{hemisphere}_den-{_FSAVERAGE_DENSITIES[size]}"
        return [templateflow("fsaverage", f"{stem}_{surface}.surf.gii") for surface in ("white", "pial")]
    return []


def load_mesh(size: int, hemisphere: str, inflated: bool = False) -> Mesh | None:
    """Load a hemisphere's mid-thickness mesh.

    Parameters
    ----------
    size : int
        The number of vertices, which tells the space.
    hemisphere : {"L", "R"}
        The left or the right.
    inflated : bool, optional
        Take the inflated mesh instead, where there is one. Only fsLR has one.

    Returns
    -------
    Mesh or None
        None if the size is unknown, or the mesh is not in the cache.
    """
    images = []
    for remote in mesh_files(size, hemisphere, inflated):
        path = remote.find()
        if path is None:
            return None
        images.append(cast(nb.GiftiImage, nb.load(path)))
    if not images:
        return None
    points = np.mean([image.agg_data("pointset") for image in images], axis=0)
    return Mesh(points, images[0].agg_data("triangle"))
