"""An atlas as labels on meshes and grids, which any image can be matched to by vertex and by position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fairconn.errors import InputError
from fairconn.io.images.base import Piece, Surface, Voxels, sample_volume


@dataclass(frozen=True)
class Layer:
    """Regions that do not overlap. Labels count from 1 in the order of `names`, and 0 is background.

    Attributes
    ----------
    source : str
        Where the layer comes from, which is usually a file's path.
    names : sequence of str
        The regions' names.
    surfaces : mapping of str to int array of shape (mesh_size,)
        Each vertex's label, for the hemispheres "L" and "R".
    volume : int array of shape (n_i, n_j, n_k), or None
        Each voxel's label.
    affine : array of shape (4, 4)
        Takes the volume's indices to mm.
    by_structure : bool
        True where the names are CIFTI structures, which a CIFTI file locates itself.
    """

    source: str
    names: Sequence[str]
    surfaces: Mapping[str, np.ndarray] = field(default_factory=dict)
    volume: np.ndarray | None = None
    affine: np.ndarray = field(default_factory=lambda: np.eye(4))
    by_structure: bool = False

    def labels_at(self, piece: Piece) -> np.ndarray:
        """Give the label at each of an image piece's locations, as an int array of shape (len(piece),)."""
        if isinstance(piece, Surface):
            if piece.hemisphere in self.surfaces:
                return self._labels_on_surface(piece)
        elif self.by_structure and piece.structure in self.names:
            return np.full(len(piece), self.names.index(piece.structure) + 1)
        elif self.volume is not None:
            return sample_volume(self.volume, self.affine, piece)
        return np.zeros(len(piece), np.int32)

    def _labels_on_surface(self, surface: Surface) -> np.ndarray:
        labels = self.surfaces[surface.hemisphere]
        if len(labels) != surface.mesh_size:
            raise InputError(
                f"{self.source} has {len(labels):,} vertices a hemisphere and the data have {surface.mesh_size:,}. "
                "Give an atlas on the data's mesh."
            )
        return labels[surface.vertices]

    def share_in_view(self, grid: Piece) -> np.ndarray:
        """Measure how much of each region lies inside a volume's field of view.

        Returns
        -------
        array of shape (n_regions,)
            The share of the region's voxels, from 0 to 1. It is 1 unless both the layer and the data are volumes.
        """
        n_regions = len(self.names)
        if self.volume is None or not isinstance(grid, Voxels) or grid.indices is not None:
            return np.ones(n_regions)
        to_grid = np.linalg.solve(grid.affine, self.affine)
        if self.volume.shape == grid.shape and np.allclose(to_grid, np.eye(4)):
            return np.ones(n_regions)

        labelled = np.nonzero(self.volume)
        positions = to_grid[:3, :3] @ np.array(labelled, float) + to_grid[:3, 3:]  # (3, n_labelled)
        # The field of view reaches half a voxel beyond the centres of the outermost voxels.
        far_edges = np.array(grid.shape)[:, np.newaxis] - 0.5
        in_view = ((positions >= -0.5) & (positions <= far_edges)).all(axis=0)

        labels = self.volume[labelled]
        n_in_view = np.bincount(labels, weights=in_view, minlength=n_regions + 1)[1:]
        n_voxels = np.bincount(labels, minlength=n_regions + 1)[1:]
        return n_in_view / n_voxels.clip(min=1)


def renumber(values: np.ndarray, codes: Sequence[int]) -> np.ndarray:
    """Turn a file's own codes into labels that count from 1.

    Parameters
    ----------
    values : array
        The code at each location. Floats are rounded.
    codes : sequence of int
        The regions' codes, in the order that their labels are to have.

    Returns
    -------
    int32 array of the same shape
        The position of each value in `codes`, from 1, and 0 where it is not among them.
    """
    # Most of a volume is 0, which need not be looked up unless it is a region's code.
    looked_up = np.ones_like(values, bool) if 0 in codes else values != 0
    rounded = np.rint(values[looked_up])

    order = np.argsort(codes)
    sorted_codes = np.asarray(codes)[order]
    ranks = np.searchsorted(sorted_codes, rounded).clip(max=len(sorted_codes) - 1)
    is_code = sorted_codes[ranks] == rounded

    labels = np.zeros_like(values, np.int32)
    labels[looked_up] = np.where(is_code, order[ranks] + 1, 0)
    return labels


def shift_labels(labels: np.ndarray, n_earlier_regions: int) -> np.ndarray:
    """Move labels past those of earlier regions, and leave the background at 0."""
    return np.where(labels, labels + n_earlier_regions, 0)
