"""A BOLD image as places and a stream of their values, whatever its format."""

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

BLOCK_BYTES = 2**21  # small enough for the CPU's cache
MOST_LOCATIONS = 2**27
MOST_FRAMES = 100_000
_BEST_COMPRESSION = 1032  # deflate's limit
_SIGNS_OF_DAMAGE: tuple[Any, ...] = (
    *(OSError, EOFError, ValueError, KeyError, isal_zlib.error, ParseError, ExpatError),
    *(nb.filebasedimages.ImageFileError, nb.spatialimages.HeaderDataError, nb.wrapstruct.WrapStructError),
)


@dataclass(frozen=True)
class Surface:
    """Some vertices of one hemisphere's mesh."""

    hemisphere: str
    vertices: np.ndarray
    mesh_size: int

    def __len__(self) -> int:
        return len(self.vertices)


@dataclass(frozen=True)
class Voxels:
    """A whole grid in file order, or the (n, 3) `indices` of one CIFTI structure."""

    shape: tuple[int, ...]
    affine: np.ndarray
    indices: np.ndarray | None = None
    structure: str = ""

    def __len__(self) -> int:
        return int(np.prod(self.shape)) if self.indices is None else len(self.indices)


Piece = Surface | Voxels


@dataclass(frozen=True)
class Frames:
    """Float32 frames over all of an image's locations, made one at a time."""

    count: int
    make: Callable[[int], np.ndarray]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.make, range(self.count))


@dataclass(frozen=True)
class Bold:
    """`pieces` and `parts` both run over the same locations, in order.

    `write(paths, frames, repetition_time)` saves frames in the same format.
    """

    pieces: Sequence[Piece]
    parts: Sequence[Part]
    n_frames: int
    repetition_time: float | None
    write: Callable[[Sequence[Path], Frames, float], None]

    @property
    def size(self) -> int:
        return sum(map(len, self.pieces))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file when it turns out to be damaged."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except _SIGNS_OF_DAMAGE as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is truncated or damaged ({cause}). Copy or download it again.") from None


def check_size(path: Path, n_locations: int, n_frames: int, itemsize: int, compressed: bool) -> None:
    """Refuse a header's claim before anything is allocated for it."""
    claim = f"{path} claims {n_locations:,} locations and {n_frames:,} frames"
    if not (0 < n_locations <= MOST_LOCATIONS and 0 < n_frames <= MOST_FRAMES):
        raise InputError(f"{claim}; the limits are {MOST_LOCATIONS:,} and {MOST_FRAMES:,}. Check its header.")
    if n_locations * n_frames * itemsize > path.stat().st_size * (_BEST_COMPRESSION if compressed else 1):
        raise InputError(f"{claim}, more than it holds: it is truncated or damaged. Copy or download it again.")


def as_real(values: np.ndarray, slope: float | None = None, intercept: float | None = None) -> np.ndarray:
    """Stored values as floats, no wider than they need to be."""
    if slope is not None and (slope, intercept or 0) != (1, 0):
        return values * np.float64(slope) + (intercept or 0)
    return values.astype(np.result_type(values.dtype.newbyteorder("="), np.float32), copy=False)


def sample_volume(volume: np.ndarray, affine: np.ndarray, voxels: Voxels) -> np.ndarray:
    """The volume's nearest value at each of the voxels, and 0 outside it."""
    mapping = np.linalg.solve(affine, voxels.affine)
    if voxels.indices is None and volume.shape == voxels.shape and np.allclose(mapping, np.eye(4), atol=1e-3):
        return volume.ravel("F")
    # Transposed axes make the result run in file order.
    axes = np.ogrid[tuple(map(slice, voxels.shape[::-1]))][::-1] if voxels.indices is None else voxels.indices.T
    padded, nearest = np.pad(volume, 1), []
    for row, length in zip(mapping[:3], padded.shape, strict=True):
        # The nudge settles exact ties the same way, however the data are oriented.
        position = sum((weight * axis for weight, axis in zip(row, axes, strict=False) if weight), row[3] + 1.5001)
        nearest.append(np.floor(position).astype(np.intp).clip(0, length - 1))
    return padded[tuple(nearest)].ravel()
