"""Gaussian smoothing that stays inside a mask, a structure or a cortical sheet."""

import numpy as np
from scipy import ndimage, sparse, spatial

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))
_REACH = 3  # in SDs


def smooth_volume(volume: np.ndarray, fwhm: float, voxel_size: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter(volume, fwhm / FWHM_PER_SIGMA / voxel_size, mode="constant")


def point_kernel(points: np.ndarray, fwhm: float) -> sparse.csr_array:
    """Unnormalised weights between points in mm."""
    sigma, tree = fwhm / FWHM_PER_SIGMA, spatial.KDTree(points)
    pairs = tree.sparse_distance_matrix(tree, _REACH * sigma, output_type="ndarray")
    weights = np.exp(-0.5 * (pairs["v"] / sigma) ** 2)
    return sparse.csr_array((weights, (pairs["i"], pairs["j"])), shape=(len(points), len(points)))


def surface_kernel(points: np.ndarray, triangles: np.ndarray, fwhm: float) -> sparse.csr_array:
    """Area-weighted, and only between vertices that a few mesh edges join, so that no sulcus is crossed."""
    first, second = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    edges = sparse.csr_array((np.ones(len(first), bool), (first, second)), shape=(len(points), len(points)))
    step = edges + edges.T + sparse.eye_array(len(points), dtype=bool)
    length = np.median(np.linalg.norm(points[first] - points[second], axis=1))
    joined = step
    for _ in range(int(_REACH * fwhm / FWHM_PER_SIGMA / length)):
        joined = joined @ step
    corners = points[triangles]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    return (point_kernel(points, fwhm) * joined * np.bincount(first, np.repeat(areas, 3))).tocsr()
