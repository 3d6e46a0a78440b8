"""An atlas as labels on meshes and grids, which any image can be matched to by vertex and by position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fairconn.errors import InputError
from fairconn.io.images.base import Piece, Surface, Voxels, sample_volume


@dataclass(frozen=True)
class Layer:
    """Regions that do not overlap. Labels count from 1 in the order of `names`, and 0 is background.

    With `by_structure`, the names are CIFTI structures, which a CIFTI file locates itself.
    """

    source: str
    names: Sequence[str]
    surfaces: Mapping[str, np.ndarray] = field(default_factory=dict)
    volume: np.ndarray | None = None
    affine: np.ndarray = field(default_factory=lambda: np.eye(4))
    by_structure: bool = False

    def labels_at(self, piece: Piece) -> np.ndarray:
        if isinstance(piece, Surface) and piece.hemisphere in self.surfaces:
            labels = self.surfaces[piece.hemisphere]
            if len(labels) != piece.mesh_size:
                raise InputError(
                    f"{self.source} has {len(labels):,} vertices a hemisphere and the data have {piece.mesh_size:,}. "
                    "Give an atlas on the data's mesh."
                )
            return labels[piece.vertices]
        if isinstance(piece, Voxels) and self.by_structure and piece.structure in self.names:
            return np.full(len(piece), self.names.index(piece.structure) + 1)
        if isinstance(piece, Voxels) and self.volume is not None:
            return sample_volume(self.volume, self.affine, piece)
        return np.zeros(len(piece), np.int32)

    def share_in_view(self, grid: Piece) -> np.ndarray:
        """The share of each region that lies inside a volume's field of view."""
        whole = np.ones(len(self.names))
        if self.volume is None or not isinstance(grid, Voxels) or grid.indices is not None:
            return whole
        mapping = np.linalg.solve(grid.affine, self.affine)
        if self.volume.shape == grid.shape and np.allclose(mapping, np.eye(4)):
            return whole
        indices = np.nonzero(self.volume)
        positions = mapping[:3, :3] @ np.array(indices, float) + mapping[:3, 3:]
        inside = ((positions >= -0.5) & (positions <= np.array(grid.shape)[:, None] - 0.5)).all(axis=0)
        labels, length = self.volume[indices], len(self.names) + 1
        return (np.bincount(labels, inside, length) / np.bincount(labels, minlength=length).clip(1))[1:]


def renumber(values: np.ndarray, codes: Sequence[int]) -> np.ndarray:
    """Turn each code into its position from 1, and all else into 0."""
    labels, present = (
        np.zeros_like(values, np.int32),
        values != 0 if 0 not in codes else np.ones_like(values, bool),
    )
    order = np.argsort(codes)
    ordered, found = np.asarray(codes)[order], np.rint(values[present])
    nearest = np.searchsorted(ordered, found).clip(max=len(ordered) - 1)
    labels[present] = np.where(ordered[nearest] == found, order[nearest] + 1, 0)
    return labels
