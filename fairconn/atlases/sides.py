"""Whether the regions that an atlas calls left lie on the left."""

import re

import numpy as np

from fairconn.atlases.base import Layer
from fairconn.errors import InputError

# A side is a word of its own in a name, as in 7Networks_LH_Vis_1, Precentral_L, HIP-rh or Left-Thalamus.
_LEFT = re.compile(r"(?<![a-z0-9])(l|lh|left)(?![a-z0-9])", re.IGNORECASE)
_RIGHT = re.compile(r"(?<![a-z0-9])(r|rh|right)(?![a-z0-9])", re.IGNORECASE)
# The sides are swapped if the left one lies further right in this share of all pairs of a left and a right region.
_SWAPPED_SHARE = 0.8
# Where the vertices of each hemisphere count as lying, in mm.
_HEMISPHERE_X = {"L": -30, "R": 30}


def check_sides(atlas: Layer) -> None:
    """Refuse an atlas whose names and positions disagree on left and right. Names without a side say nothing."""
    says_left = np.array([bool(_LEFT.search(name)) for name in atlas.names])
    says_right = np.array([bool(_RIGHT.search(name)) for name in atlas.names])
    if not (says_left.any() and says_right.any()):
        return
    x = _mean_x(atlas)
    left_x = x[says_left & ~says_right & np.isfinite(x)]
    right_x = x[says_right & ~says_left & np.isfinite(x)]
    is_reversed = left_x[:, np.newaxis] > right_x
    if is_reversed.size and is_reversed.mean() > _SWAPPED_SHARE:
        raise InputError(
            f"The regions that {atlas.source} names left lie on the right, and the right ones on the left. Either the "
            "image is mirrored or the names are swapped; get a corrected atlas, or mend the one that is wrong."
        )


def _mean_x(atlas: Layer) -> np.ndarray:
    """Give each region's mean position from left to right, or NaN for one that has no voxel or vertex."""
    labels = list(atlas.surfaces.values())
    positions = [np.full(len(vertices), _HEMISPHERE_X[side]) for side, vertices in atlas.surfaces.items()]
    if atlas.volume is not None:
        indices = np.nonzero(atlas.volume)
        labels.append(atlas.volume[indices])
        positions.append(atlas.affine[0, :3] @ np.array(indices) + atlas.affine[0, 3])
    all_labels = np.concatenate(labels)
    sums = np.bincount(all_labels, weights=np.concatenate(positions), minlength=len(atlas.names) + 1)
    counts = np.bincount(all_labels, minlength=len(atlas.names) + 1)
    with np.errstate(invalid="ignore"):
        return (sums / counts)[1:]
