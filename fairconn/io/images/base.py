"""A BOLD image as places and a stream of their values, whatever its format.

A *location* is a voxel or a vertex. *File order* is NIfTI's order of voxels, in which the first index changes fastest.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import nibabel as nb
import numpy as np
from isal import isal_zlib

from fairconn.connectome.parcels import Part
from fairconn.errors import InputError
from fairconn.io.unreadable import require_readable

BLOCK_BYTES = 2**21  # small enough for the CPU's cache
FLOAT32_BYTES = 4
MOST_LOCATIONS = 2**27
MOST_FRAMES = 100_000
_BEST_COMPRESSION = 1032  # deflate's limit
_SIGNS_OF_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    isal_zlib.error,
    ParseError,
    ExpatError,
    nb.filebasedimages.ImageFileError,
    nb.spatialimages.HeaderDataError,
    nb.wrapstruct.WrapStructError,
)
# Added to a position before it is rounded down: 1 for the padding, 0.5 to reach the nearest voxel, and a nudge that
# settles exact ties the same way, however the data are oriented.
_TO_NEAREST_PADDED_VOXEL = 1.5001


@dataclass(frozen=True)
class Surface:
    """Some vertices of one hemisphere's mesh.

    Attributes
    ----------
    hemisphere : str
        "L" or "R" for the cortex, and CIFTI's name for any other structure.
    vertices : int array of shape (n_locations,)
        The number of each vertex in the mesh.
    mesh_size : int
        The number of vertices in the whole mesh.
    """

    hemisphere: str
    vertices: np.ndarray
    mesh_size: int

    def __len__(self) -> int:
        """Count the vertices that have data."""
        return len(self.vertices)


@dataclass(frozen=True)
class Voxels:
    """A whole grid in file order, or the voxels of one CIFTI structure.

    Attributes
    ----------
    shape : tuple of 3 int
        The size of the grid.
    affine : array of shape (4, 4)
        Takes a voxel's indices to its position in mm.
    indices : int array of shape (n_locations, 3), or None
        The structure's voxels. None means the whole grid.
    structure : str
        CIFTI's name for the structure, such as "THALAMUS_LEFT".
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    indices: np.ndarray | None = None
    structure: str = ""

    def __len__(self) -> int:
        """Count the voxels."""
        if self.indices is None:
            return int(np.prod(self.shape))
        return len(self.indices)


Piece = Surface | Voxels


@dataclass(frozen=True)
class Frames:
    """Frames over all of an image's locations, made one at a time.

    Attributes
    ----------
    count : int
        The number of frames.
    make : callable
        `make(number)` gives one frame, as a float32 array of shape (n_locations,).
    """

    count: int
    make: Callable[[int], np.ndarray]

    def __len__(self) -> int:
        """Count the frames."""
        return self.count

    def __iter__(self) -> Iterator[np.ndarray]:
        """Make the frames in order."""
        return map(self.make, range(self.count))


@dataclass(frozen=True)
class Bold:
    """An open BOLD image. `pieces` and `parts` both run over the same locations, in order.

    Attributes
    ----------
    pieces : sequence of Surface or Voxels
        Where the locations are in the brain.
    parts : sequence of Part
        How to read their values, in the stretches that suit the format.
    n_frames : int
        The number of frames.
    repetition_time : float or None
        The seconds between frames, if the header gives them.
    write : callable
        `write(paths, frames, repetition_time)` saves other frames in the same format and at the same locations.
    """

    pieces: Sequence[Piece]
    parts: Sequence[Part]
    n_frames: int
    repetition_time: float | None
    write: Callable[[Sequence[Path], Frames, float], None]

    @property
    def size(self) -> int:
        """The number of locations."""
        return sum(len(piece) for piece in self.pieces)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file when it cannot be opened, or turns out to be damaged."""
    try:
        yield
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        # nibabel takes a file that it may not open for one of an unknown type.
        require_readable(path)
        cause = " ".join(str(error).split())
        raise InputError(
            f"{path} cannot be read as the image that its name says ({cause}). Check that it is one. If it is "
            "truncated or damaged, copy or download it again."
        ) from None


def check_size(path: Path, n_locations: int, n_frames: int, itemsize: int, compressed: bool) -> None:
    """Refuse a header's claim before anything is allocated for it. `itemsize` is the bytes of one stored value."""
    claim = f"{path} claims {n_locations:,} locations and {n_frames:,} frames"
    if not (0 < n_locations <= MOST_LOCATIONS and 0 < n_frames <= MOST_FRAMES):
        raise InputError(f"{claim}; the limits are {MOST_LOCATIONS:,} and {MOST_FRAMES:,}. Check its header.")
    most_bytes = path.stat().st_size
    if compressed:
        most_bytes *= _BEST_COMPRESSION
    if n_locations * n_frames * itemsize > most_bytes:
        raise InputError(f"{claim}, more than it holds: it is truncated or damaged. Copy or download it again.")


def as_real(values: np.ndarray, slope: float | None = None, intercept: float | None = None) -> np.ndarray:
    """Turn stored values into `slope * values + intercept`, as floats that are no wider than they need to be."""
    intercept = intercept or 0
    if slope is not None and (slope != 1 or intercept != 0):
        return values * np.float64(slope) + intercept
    native_dtype = values.dtype.newbyteorder("=")
    return values.astype(np.result_type(native_dtype, np.float32), copy=False)


def sample_volume(volume: np.ndarray, affine: np.ndarray, voxels: Voxels) -> np.ndarray:
    """Take a volume's nearest value at each of some voxels, which may be on another grid.

    The voxel with the indices v lies at `inverse(affine) @ voxels.affine @ (v, 1)` in the volume's indices.

    Parameters
    ----------
    volume : array of shape (n_i, n_j, n_k)
        Labels or a mask.
    affine : array of shape (4, 4)
        Takes the volume's indices to mm.
    voxels : Voxels
        Where to sample it.

    Returns
    -------
    array of shape (len(voxels),)
        The values in the voxels' order, and 0 outside the volume.
    """
    to_volume = np.linalg.solve(affine, voxels.affine)
    if voxels.indices is None and volume.shape == voxels.shape and np.allclose(to_volume, np.eye(4), atol=1e-3):
        return volume.ravel("F")

    # Positions outside the volume are clipped to this border of zeros.
    padded = np.pad(volume, 1)
    voxel_indices = _indices_by_axis(voxels)
    nearest = []
    for axis, length in enumerate(padded.shape):
        position = to_volume[axis, 3] + _TO_NEAREST_PADDED_VOXEL
        for weight, indices in zip(to_volume[axis, :3], voxel_indices, strict=True):
            if weight:  # between aligned grids, `position` then stays a vector and never fills the grid
                position = position + weight * indices
        nearest.append(np.floor(position).astype(np.intp).clip(0, length - 1))
    return padded[tuple(nearest)].ravel()


def _indices_by_axis(voxels: Voxels) -> list[np.ndarray]:
    """Give the voxels' i, j and k, as three arrays that broadcast against each other."""
    if voxels.indices is not None:
        return list(voxels.indices.T)
    # With the axes reversed, what these index runs in file order when it is flattened.
    n_i, n_j, n_k = voxels.shape
    k, j, i = np.ogrid[:n_k, :n_j, :n_i]
    return [i, j, k]
