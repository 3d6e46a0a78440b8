"""Smoothing, against SciPy and against the width that was asked for."""

import nibabel as nb
import numpy as np
import pytest
from scipy import ndimage

from fairconn.connectome.smoothing import surface_kernel
from tests import scans
from tests.helpers import one

FWHM_PER_SIGMA = 2.35482


def one_dense_frame(out):
    return nb.load(one(out, "*denoised*.gz")).get_fdata()[..., 5]


def test_volume_smoothing_is_a_gaussian_within_the_mask(root, process):
    voxel_size = np.array([2.0, 3, 4])
    affine = np.diag([*voxel_size, 1])
    scans.save_run(root, *scans.make_run(), affine=affine)
    atlas = scans.save_atlas(root.parent, affine=affine)

    plain_out, _ = process("--atlases", atlas, "--write-dense")
    smooth_out, _ = process("--atlases", atlas, "--write-dense", "--smoothing", 6)

    plain = one_dense_frame(plain_out)
    mask = plain != 0
    sigma = 6 / FWHM_PER_SIGMA / voxel_size
    blurred = ndimage.gaussian_filter(plain, sigma, mode="constant")
    blurred_mask = ndimage.gaussian_filter(mask.astype(float), sigma, mode="constant")
    np.testing.assert_allclose(one_dense_frame(smooth_out), np.where(mask, blurred / blurred_mask, 0), atol=1e-4)


def flat_sheet(side):
    """The points and triangles of a square mesh whose vertices are 1 mm apart."""
    index = np.arange(side * side).reshape(side, side)
    x, y = np.divmod(index.ravel(), side)
    points = np.column_stack([x, y, np.zeros(side * side)])
    top_left = index[:-1, :-1].ravel()
    top_right = index[:-1, 1:].ravel()
    bottom_left = index[1:, :-1].ravel()
    bottom_right = index[1:, 1:].ravel()
    upper_triangles = np.column_stack([top_left, bottom_left, top_right])
    lower_triangles = np.column_stack([bottom_left, bottom_right, top_right])
    return points, np.vstack([upper_triangles, lower_triangles])


def test_surface_smoothing_has_the_asked_width_and_stays_on_its_sheet():
    points, triangles = flat_sheet(31)
    centre = len(points) // 2
    # A second sheet lies 1 mm above the first, as the two banks of a sulcus do.
    both_points = np.vstack([points, points + np.array([0, 0, 1])])
    both_triangles = np.vstack([triangles, triangles + len(points)])

    weights = surface_kernel(both_points, both_triangles, 6)[[centre]].toarray().ravel()

    on_this_sheet, on_the_other = np.split(weights, 2)
    assert not on_the_other.any()
    sigma = np.sqrt(np.average((points[:, 0] - 15) ** 2, weights=on_this_sheet))
    assert FWHM_PER_SIGMA * sigma == pytest.approx(6, rel=0.08)
