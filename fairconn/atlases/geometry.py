"""Where an atlas's regions lie: centres, mirror partners, and a flat picture to paint maps on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from fairconn.atlases.base import Layer, renumber
from fairconn.atlases.from_file import read_atlas_file
from fairconn.atlases.meshes import load_mesh
from fairconn.atlases.networks import networks_of
from fairconn.errors import InputError
from fairconn.io.images.base import Voxels, sample_volume

OUTSIDE = -1
_PIXEL_MM = 1.5
_SLICES = (0.3, 0.5, 0.7)


def load_geometry(path: Path, regions: Sequence[str]) -> Layer:
    """The atlas with its labels in the order of `regions`: by name, or by position where those are numbers from 1."""
    atlas = read_atlas_file(path)
    position = {name: number for number, name in enumerate(atlas.names, 1)}
    if all(name in position for name in regions):
        codes = [position[name] for name in regions]
    elif list(regions) == [str(number) for number in range(1, len(atlas.names) + 1)]:
        return atlas
    else:
        raise InputError(
            f"{path} has {len(atlas.names)} regions, which do not fit the connectomes' {len(regions)}. Give their own "
            "atlas."
        )
    surfaces = {side: renumber(labels, codes) for side, labels in atlas.surfaces.items()}
    return replace(
        atlas,
        names=list(regions),
        surfaces=surfaces,
        volume=None if atlas.volume is None else renumber(atlas.volume, codes),
    )


def load_atlas(path: Path | str | None, regions: Sequence[str]) -> Layer | None:
    """The geometry of the regions, if it can be had. The results do not depend on it."""
    try:
        return load_geometry(Path(path), regions) if path else None
    except (InputError, FileNotFoundError):
        return None


def _points(atlas: Layer) -> tuple[np.ndarray, np.ndarray]:
    """The labelled positions in mm. A surface counts only if its mesh is in the cache."""
    points, labels = [np.empty((0, 3))], [np.empty(0, int)]
    for side, own in atlas.surfaces.items():
        if mesh := load_mesh(len(own), side):
            points.append(mesh[0][own > 0])
            labels.append(own[own > 0])
    if atlas.volume is not None:
        indices = np.argwhere(atlas.volume)
        points.append(indices @ atlas.affine[:3, :3].T + atlas.affine[:3, 3])
        labels.append(atlas.volume[tuple(indices.T)])
    return np.vstack(points), np.concatenate(labels) - 1


def centres(atlas: Layer) -> np.ndarray:
    """(regions, 3), NaN where a region has no position."""
    (points, labels), count = _points(atlas), len(atlas.names)
    with np.errstate(invalid="ignore"):
        return (
            np.column_stack([np.bincount(labels, axis, count) for axis in points.T])
            / np.bincount(labels, minlength=count)[:, None]
        )


def mirrored_pairs(atlas: Layer) -> np.ndarray:
    """(pairs, 2) left and right regions, paired so that their mirror images overlap most."""
    (points, labels), across = _points(atlas), centres(atlas)[:, 0]
    left, right = (np.flatnonzero(side) for side in (across < -3, across > 3))
    on_left, on_right = np.isin(labels, left), np.isin(labels, right)
    if not (on_left.any() and on_right.any()):
        return np.empty((0, 2), int)
    nearest = KDTree(points[on_right]).query(points[on_left] * [-1, 1, 1])[1]
    overlap = np.zeros((len(across),) * 2)
    np.add.at(overlap, (labels[on_left], labels[on_right][nearest]), 1)
    rows, columns = linear_sum_assignment(overlap[np.ix_(left, right)], maximize=True)
    pairs = np.column_stack([left[rows], right[columns]])
    return pairs[overlap[tuple(pairs.T)] > 0]


def picture(atlas: Layer) -> np.ndarray | None:
    """Labels as pixels: lateral and medial views of the left and the right, above axial slices with left on the left.

    0 is brain without a region. None where a surface's mesh is not in the cache.
    """
    views, slices = [], []
    for side, labels in atlas.surfaces.items():
        if (mesh := load_mesh(len(labels), side, inflated=True)) is None:
            return None
        views += _two_views(*_sample_mesh(*mesh, labels))
    if atlas.volume is not None:
        volume = _upright(atlas)
        deep = 1 + np.flatnonzero(np.array(networks_of(atlas.names) or []) == "Subcortex")
        cortex, middle = np.where(np.isin(volume, deep), 0, volume), len(volume) // 2
        for half in (cortex[:middle], cortex[middle:]) if not atlas.surfaces else ():
            views += _two_views(np.argwhere(half), half[half > 0]) if half.any() else []
        heights = np.nonzero(np.isin(volume, deep) if len(deep) else volume)[2]
        levels = (
            np.quantile(np.unique(heights), (0.25, 0.6, 0.8) if len(deep) else _SLICES).astype(int)
            if len(heights)
            else heights
        )
        slices = [np.where(volume[:, ::-1, z].T > 0, volume[:, ::-1, z].T, OUTSIDE) for z in levels]
    rows = [_side_by_side(panels) for panels in (views, slices) if panels]
    return _side_by_side([row.T for row in rows]).T


def _upright(atlas: Layer) -> np.ndarray:
    """The volume on a fine RAS grid that is symmetric about the midline."""
    points = _points(replace(atlas, surfaces={}))[0]
    margin = np.linalg.norm(atlas.affine[:3, :3], axis=0).max()
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    high[0] = max(-low[0], high[0])
    low[0] = -high[0]
    step = max(_PIXEL_MM, (high - low).max() / 150)
    shape, affine = tuple(np.ceil((high - low) / step).astype(int)), np.diag([step, step, step, 1])
    affine[:3, 3] = low + step / 2
    assert atlas.volume is not None
    return sample_volume(atlas.volume, atlas.affine, Voxels(shape, affine)).reshape(shape, order="F")


def _sample_mesh(points: np.ndarray, triangles: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Enough points on each triangle to leave no pixel empty, in pixels."""
    corners = points[triangles] / _PIXEL_MM
    steps = int(np.ceil(1.2 * np.quantile(np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1), 0.95)))
    weights = np.array([(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]) / steps
    return np.rint(weights @ corners).reshape(-1, 3).astype(int), labels[triangles][:, weights.argmax(axis=1)].ravel()


def _two_views(points: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Seen from the left and from the right. For the right hemisphere the medial view thus comes first."""
    x, y, z = (points - points.min(axis=0)).T
    views = []
    for from_left in (True, False):
        nearest = np.full((z.max() + 1, y.max() + 1), OUTSIDE)
        np.maximum.at(nearest, (z, y), (x.max() - x if from_left else x) * 2**16 + labels)
        views.append(np.where(nearest < 0, OUTSIDE, nearest % 2**16)[::-1, :: -1 if from_left else 1])
    return views


def _side_by_side(panels: Sequence[np.ndarray]) -> np.ndarray:
    height = max(len(panel) for panel in panels)
    gaps = [height - len(panel) for panel in panels]
    return np.hstack(
        [
            np.pad(p, ((gap // 2, gap - gap // 2), (3, 3)), constant_values=OUTSIDE)
            for p, gap in zip(panels, gaps, strict=True)
        ]
    )
