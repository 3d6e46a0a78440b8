"""Gaussian smoothing that stays inside a mask, a structure or a cortical sheet.

Throughout, `fwhm` is the Gaussian's full width at half maximum, in mm. Nothing here is normalised: the caller divides
by the smoothed mask.
"""

import numpy as np
from scipy import ndimage, sparse, spatial

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))
# A kernel is cut off at this many SDs.
_REACH = 3


def smooth_volume(volume: np.ndarray, fwhm: float, voxel_size: np.ndarray) -> np.ndarray:
    """Smooth a 3D volume, with zeros beyond its edges. `voxel_size` gives the mm along each axis."""
    sigma_in_voxels = fwhm / FWHM_PER_SIGMA / voxel_size
    return ndimage.gaussian_filter(volume, sigma_in_voxels, mode="constant")


def point_kernel(points: np.ndarray, fwhm: float) -> sparse.csr_array:
    """Weight each pair of (n_points, 3) points, in mm, by ``exp(-distance^2 / (2 sigma^2))``."""
    sigma = fwhm / FWHM_PER_SIGMA
    tree = spatial.KDTree(points)
    pairs = tree.sparse_distance_matrix(tree, _REACH * sigma, output_type="ndarray")
    distances = pairs["v"]
    weights = np.exp(-0.5 * (distances / sigma) ** 2)
    return sparse.csr_array((weights, (pairs["i"], pairs["j"])), shape=(len(points), len(points)))


def surface_kernel(points: np.ndarray, triangles: np.ndarray, fwhm: float) -> sparse.csr_array:
    """Weight a mesh's vertices by distance and area, but only where a few edges join them, so no sulcus is crossed.

    Parameters
    ----------
    points : array of shape (n_vertices, 3)
        In mm.
    triangles : integer array of shape (n_triangles, 3)
    fwhm : float

    Returns
    -------
    sparse array of shape (n_vertices, n_vertices)
        Each row holds the weights of one vertex's neighbours.
    """
    joined = _joined_vertices(points, triangles, reach=_REACH * fwhm / FWHM_PER_SIGMA)
    return (point_kernel(points, fwhm) * joined * _vertex_areas(points, triangles)).tocsr()


def _joined_vertices(points: np.ndarray, triangles: np.ndarray, reach: float) -> sparse.csr_array:
    """Say which vertices are joined by a path of as many typical edges as it takes to pass `reach` mm."""
    n_vertices = len(points)
    starts = triangles.ravel()
    ends = np.roll(triangles, 1, axis=1).ravel()
    edges = sparse.csr_array((np.ones(len(starts), bool), (starts, ends)), shape=(n_vertices, n_vertices))
    one_step = edges + edges.T + sparse.eye_array(n_vertices, dtype=bool)
    edge_length = np.median(np.linalg.norm(points[starts] - points[ends], axis=1))
    joined = one_step
    for _ in range(int(reach / edge_length)):
        joined = joined @ one_step
    return joined


def _vertex_areas(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Sum the areas of the triangles around each vertex, up to a constant factor."""
    first, second, third = (points[corners] for corners in triangles.T)
    doubled_areas = np.linalg.norm(np.cross(second - first, third - first), axis=1)
    return np.bincount(triangles.ravel(), weights=np.repeat(doubled_areas, 3))
