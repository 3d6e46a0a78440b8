"""Where an atlas's regions lie: centres, mirror partners, and a flat picture to paint maps on.

Positions are in mm, with x to the right, y to the front and z upwards.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from fairconn.atlases.base import Layer, renumber
from fairconn.atlases.from_file import read_atlas_file
from fairconn.atlases.meshes import Mesh, load_mesh
from fairconn.atlases.networks import SUBCORTEX, networks_of
from fairconn.errors import InputError
from fairconn.io.images.base import Voxels, sample_volume

# A picture's pixels that show no brain.
OUTSIDE = -1

# A region whose centre is within this distance of the midline belongs to neither side.
_MIDLINE_MM = 3
_PIXEL_MM = 1.5
_MOST_PIXELS_ACROSS_VOLUME = 150
_PANEL_MARGIN_PIXELS = 3
# The heights of the axial slices, as quantiles of those that the brain or its subcortex spans.
_BRAIN_SLICES = (0.3, 0.5, 0.7)
_SUBCORTEX_SLICES = (0.25, 0.6, 0.8)
_POINTS_PER_PIXEL = 1.2  # along a triangle's side
_LABEL_LIMIT = 2**16  # above any label


class _Points(NamedTuple):
    """Places of shape (n_points, 3), and the label at each."""

    positions: np.ndarray
    labels: np.ndarray


def load_geometry(path: Path, regions: Sequence[str]) -> Layer:
    """Read an atlas file, with its labels in the order of the connectomes' regions.

    Parameters
    ----------
    path : Path
        The atlas file.
    regions : sequence of str
        The connectomes' regions. They are matched by name, or by position where they are the numbers from 1.
    """
    atlas = read_atlas_file(path)
    label_of = {name: label for label, name in enumerate(atlas.names, start=1)}
    if all(name in label_of for name in regions):
        labels_in_order = [label_of[name] for name in regions]
        surfaces = {hemisphere: renumber(labels, labels_in_order) for hemisphere, labels in atlas.surfaces.items()}
        volume = None if atlas.volume is None else renumber(atlas.volume, labels_in_order)
        return replace(atlas, names=list(regions), surfaces=surfaces, volume=volume)
    if list(regions) == [str(number) for number in range(1, len(atlas.names) + 1)]:
        return atlas
    raise InputError(
        f"{path} has {len(atlas.names)} regions, which do not fit the connectomes' {len(regions)}. Give their own "
        "atlas."
    )


def load_atlas(path: Path | str | None, regions: Sequence[str]) -> Layer | None:
    """Give what `load_geometry` gives if it can be had, and otherwise None. The results do not depend on it."""
    if not path:
        return None
    try:
        return load_geometry(Path(path), regions)
    except InputError, FileNotFoundError:
        return None


def centres(atlas: Layer) -> np.ndarray:
    """Find each region's mean position.

    Returns
    -------
    array of shape (n_regions, 3)
        In mm. It is NaN where a region has no position, as on a surface whose mesh is not in the cache.
    """
    return _centres(_labelled_points(atlas), len(atlas.names))


def mirrored_pairs(atlas: Layer) -> np.ndarray:
    """Pair the left regions with the right ones, so that their mirror images overlap most.

    Returns
    -------
    int array of shape (n_pairs, 2)
        The left and the right region of each pair, counted from 0. Regions that do not overlap are never paired.
    """
    n_regions = len(atlas.names)
    points = _labelled_points(atlas)
    centre_x, _, _ = _centres(points, n_regions).T
    left_regions = np.flatnonzero(centre_x < -_MIDLINE_MM)
    right_regions = np.flatnonzero(centre_x > _MIDLINE_MM)
    regions = points.labels - 1
    on_left = np.isin(regions, left_regions)
    on_right = np.isin(regions, right_regions)
    if not (on_left.any() and on_right.any()):
        return np.empty((0, 2), int)

    # overlap[a, b] counts the points of the left region a whose mirror image is nearest to the right region b.
    mirrored = points.positions[on_left] * [-1, 1, 1]
    _, nearest = KDTree(points.positions[on_right]).query(mirrored)
    overlap = np.zeros((n_regions, n_regions))
    np.add.at(overlap, (regions[on_left], regions[on_right][nearest]), 1)

    rows, columns = linear_sum_assignment(overlap[np.ix_(left_regions, right_regions)], maximize=True)
    left = left_regions[rows]
    right = right_regions[columns]
    return np.column_stack([left, right])[overlap[left, right] > 0]


def _labelled_points(atlas: Layer) -> _Points:
    """Gather the vertices and voxels that are in a region. A surface counts only if its mesh is in the cache."""
    positions = [np.empty((0, 3))]
    labels = [np.empty(0, int)]
    for hemisphere, vertex_labels in atlas.surfaces.items():
        mesh = load_mesh(len(vertex_labels), hemisphere)
        if mesh is not None:
            in_region = vertex_labels > 0
            positions.append(mesh.points[in_region])
            labels.append(vertex_labels[in_region])
    if atlas.volume is not None:
        voxels = _labelled_voxels(atlas.volume, atlas.affine)
        positions.append(voxels.positions)
        labels.append(voxels.labels)
    return _Points(np.vstack(positions), np.concatenate(labels))


def _labelled_voxels(volume: np.ndarray, affine: np.ndarray) -> _Points:
    indices = np.argwhere(volume)
    return _Points(indices @ affine[:3, :3].T + affine[:3, 3], volume[tuple(indices.T)])


def _centres(points: _Points, n_regions: int) -> np.ndarray:
    regions = points.labels - 1
    sums = [np.bincount(regions, weights=coordinate, minlength=n_regions) for coordinate in points.positions.T]
    counts = np.bincount(regions, minlength=n_regions)
    with np.errstate(invalid="ignore"):
        return np.column_stack(sums) / counts[:, np.newaxis]


def picture(atlas: Layer) -> np.ndarray | None:
    """Draw the labels as pixels.

    The first row has the lateral and medial views of the left and of the right hemisphere. An atlas with a volume has
    a second row, of axial slices with left on the left.

    Returns
    -------
    int array of shape (height, width), or None
        Each pixel's label, 0 for brain without a region, or `OUTSIDE`. None where a surface's mesh is not in the cache.
    """
    views = []
    for hemisphere, labels in atlas.surfaces.items():
        mesh = load_mesh(len(labels), hemisphere, inflated=True)
        if mesh is None:
            return None
        views.extend(_views_from_both_sides(_cover_mesh(mesh, labels)))

    slices = []
    if atlas.volume is not None:
        volume = _upright(atlas.volume, atlas.affine)
        networks = networks_of(atlas.names) or []
        subcortical_labels = [label for label, network in enumerate(networks, start=1) if network == SUBCORTEX]
        if not atlas.surfaces:
            views.extend(_views_of_volume(volume, subcortical_labels))
        slices = _axial_slices(volume, subcortical_labels)

    rows = [_side_by_side(panels) for panels in (views, slices) if panels]
    # Side by side, the transposed rows are one above the other.
    return _side_by_side([row.T for row in rows]).T


def _upright(volume: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Resample a volume on a fine grid whose axes are x, y and z, and which is symmetric about the midline."""
    positions = _labelled_voxels(volume, affine).positions
    longest_voxel_side = np.linalg.norm(affine[:3, :3], axis=0).max()
    low = positions.min(axis=0) - longest_voxel_side
    high = positions.max(axis=0) + longest_voxel_side
    half_width = max(-low[0], high[0])
    low[0] = -half_width
    high[0] = half_width

    step = max(_PIXEL_MM, (high - low).max() / _MOST_PIXELS_ACROSS_VOLUME)
    shape = tuple(np.ceil((high - low) / step).astype(int))
    upright_affine = np.diag([step, step, step, 1])
    upright_affine[:3, 3] = low + step / 2
    return sample_volume(volume, affine, Voxels(shape, upright_affine)).reshape(shape, order="F")


def _views_of_volume(volume: np.ndarray, subcortical_labels: Sequence[int]) -> list[np.ndarray]:
    """Draw each half of an upright volume from both sides, without the subcortex, which would hide the cortex."""
    cortex = np.where(np.isin(volume, subcortical_labels), 0, volume)
    midline = len(volume) // 2
    views = []
    for half in (cortex[:midline], cortex[midline:]):
        if half.any():
            views.extend(_views_from_both_sides(_Points(np.argwhere(half), half[half > 0])))
    return views


def _axial_slices(volume: np.ndarray, subcortical_labels: Sequence[int]) -> list[np.ndarray]:
    """Cut an upright volume through its subcortex if it has one, and otherwise through its middle."""
    if subcortical_labels:
        _, _, heights = np.nonzero(np.isin(volume, subcortical_labels))
        quantiles = _SUBCORTEX_SLICES
    else:
        _, _, heights = np.nonzero(volume)
        quantiles = _BRAIN_SLICES
    if not len(heights):
        return []

    slices = []
    for height in np.quantile(np.unique(heights), quantiles).astype(int):
        front_at_top = volume[:, ::-1, height].T
        slices.append(np.where(front_at_top > 0, front_at_top, OUTSIDE))
    return slices


def _cover_mesh(mesh: Mesh, labels: np.ndarray) -> _Points:
    """Put enough points on each triangle to leave no pixel empty. Their positions are in whole pixels.

    A point is a weighted mean of its triangle's corners, and has the label of the corner with the most weight.
    """
    corners = mesh.points[mesh.triangles] / _PIXEL_MM  # (n_triangles, 3 corners, 3 coordinates)
    side_lengths = np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1)
    n_steps = int(np.ceil(_POINTS_PER_PIXEL * np.quantile(side_lengths, 0.95)))

    shares = []
    for first in range(n_steps + 1):
        for second in range(n_steps + 1 - first):
            shares.append((first, second, n_steps - first - second))
    weights = np.array(shares) / n_steps  # (points on a triangle, 3 corners)

    positions = np.rint(weights @ corners).reshape(-1, 3).astype(int)
    nearest_corners = weights.argmax(axis=1)
    return _Points(positions, labels[mesh.triangles][:, nearest_corners].ravel())


def _views_from_both_sides(points: _Points) -> list[np.ndarray]:
    """Draw points from the left and then from the right. For the right hemisphere the medial view thus comes first."""
    x, y, z = (points.positions - points.positions.min(axis=0)).T
    from_left = _nearest_labels(y, z, closeness=x.max() - x, labels=points.labels)
    from_right = _nearest_labels(y, z, closeness=x, labels=points.labels)
    # A picture's first row is its top. Seen from the left, the front of the brain is on the left.
    return [from_left[::-1, ::-1], from_right[::-1]]


def _nearest_labels(y: np.ndarray, z: np.ndarray, closeness: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each pixel [z, y] the label of the point there that is closest to the viewer."""
    # With the label in its low digits, the greatest number at a pixel carries the closest point's label.
    closest = np.full((z.max() + 1, y.max() + 1), OUTSIDE)
    np.maximum.at(closest, (z, y), closeness * _LABEL_LIMIT + labels)
    return np.where(closest == OUTSIDE, OUTSIDE, closest % _LABEL_LIMIT)


def _side_by_side(panels: Sequence[np.ndarray]) -> np.ndarray:
    """Join panels from left to right, each centred in height and with a margin on both sides."""
    height = max(len(panel) for panel in panels)
    padded = []
    for panel in panels:
        above = (height - len(panel)) // 2
        below = height - len(panel) - above
        margins = ((above, below), (_PANEL_MARGIN_PIXELS, _PANEL_MARGIN_PIXELS))
        padded.append(np.pad(panel, margins, constant_values=OUTSIDE))
    return np.hstack(padded)
