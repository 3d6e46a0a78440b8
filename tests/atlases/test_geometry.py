"""Where the regions lie."""

import numpy as np

from fairconn.atlases import geometry
from fairconn.atlases.base import Layer
from fairconn.atlases.from_file import read_atlas_file
from tests.helpers import one


def test_a_centre_is_the_mean_position_in_mm():
    volume = np.array([1, 1, 0, 2]).reshape(4, 1, 1)
    affine = np.diag([2.0, 2, 2, 1])
    affine[:3, 3] = [-10, 20, 30]
    centres = geometry.centres(Layer("toy", ["a", "b", "empty"], volume=volume, affine=affine))
    np.testing.assert_array_equal(centres, [[-9, 20, 30], [-4, 20, 30], [np.nan] * 3])


def test_aichas_homotopic_regions_are_paired(data):
    aicha = read_atlas_file(one(data / "atlases/aicha", "*.gz"))
    assert len(aicha.names) == 384
    left, right = geometry.mirrored_pairs(aicha).T
    # AICHA lists each left region just before its right partner.
    assert np.mean(right == left + 1) > 0.85
