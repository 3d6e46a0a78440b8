"""NIfTI volumes. Frames follow each other in the file, so they stream through isal, which is a fast gzip."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple, cast

import nibabel as nb
import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy
from numpy.typing import DTypeLike

from fairconn.connectome.parcels import Part
from fairconn.errors import InputError
from fairconn.io.files import atomic
from fairconn.io.images.base import BLOCK_BYTES, Bold, Frames, Voxels, as_real, check_size, reading

_SECONDS_PER_UNIT = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
# Where fewer frames than this fit in a block, they are read one at a time.
_FEWEST_FRAMES_IN_BLOCK = 8


class Volume(NamedTuple):
    """A 3D image.

    Attributes
    ----------
    values : array of shape (n_i, n_j, n_k)
        With 0 in place of NaN.
    affine : array of shape (4, 4)
        Takes a voxel's indices to its position in mm.
    """

    values: np.ndarray
    affine: np.ndarray


def load_header(path: Path, dimensions: int) -> nb.Nifti1Image:
    """Open an image that must have 3 or 4 `dimensions`, with its size checked and its data unread."""
    with reading(path):
        image = cast(nb.Nifti1Image, nb.load(path))
    shape = [int(length) for length in image.shape]
    # Further axes of length 1 do no harm.
    if len(shape) < dimensions or math.prod(shape[dimensions:]) != 1:
        raise InputError(f"{path} has the shape {image.shape}; a {dimensions}D image is needed. Check the file.")
    n_voxels = math.prod(shape[:3])
    n_frames = shape[3] if len(shape) > 3 else 1
    check_size(path, n_voxels, n_frames, image.get_data_dtype().itemsize, compressed=path.suffix == ".gz")
    return image


def read_volume(path: Path) -> Volume:
    """Read a whole 3D image, such as a mask or an atlas."""
    image = load_header(path, dimensions=3)
    with reading(path):
        values = np.nan_to_num(np.asanyarray(image.dataobj))
        return Volume(values.reshape(image.shape[:3]), image.affine)


def open_nifti(path: Path) -> Bold:
    """Open a 4D image without reading its data. The whole grid is one part."""
    image = load_header(path, dimensions=4)
    grid = Voxels(image.shape[:3], image.affine)
    return Bold(
        pieces=[grid],
        parts=[Part(len(grid), partial(_read_blocks, path, cast(ArrayProxy, image.dataobj)))],
        n_frames=image.shape[3],
        repetition_time=_repetition_time(image.header),
        write=partial(_write_bold, grid),
    )


def _repetition_time(header: nb.Nifti1Header) -> float:
    """Give the header's seconds between frames, or 0 where its fourth axis is not time."""
    _, time_unit = header.get_xyzt_units()
    seconds = float(header.get_zooms()[3]) * _SECONDS_PER_UNIT.get(time_unit, 0)
    return round(seconds, 6)  # the header's float32 holds 0.72 as 0.72000003


def _open_stream(path: Path) -> BufferedIOBase:
    if path.suffix == ".gz":
        return igzip.open(path)
    return path.open("rb")


def _read_blocks(path: Path, stored: ArrayProxy, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the chosen voxels' values in time order, as blocks of shape (n_chosen, n_some_frames)."""
    n_voxels = math.prod(stored.shape[:3])
    n_frames = stored.shape[3]
    frames_per_block = BLOCK_BYTES // (n_voxels * stored.dtype.itemsize)
    if frames_per_block < _FEWEST_FRAMES_IN_BLOCK:
        frames_per_block = 1
    buffer = np.empty((frames_per_block, n_voxels), stored.dtype)

    with reading(path), _open_stream(path) as stream:
        stream.read(stored.offset)
        for start in range(0, n_frames, frames_per_block):
            frames = buffer[: n_frames - start]
            if stream.readinto(frames.view(np.uint8).data) < frames.nbytes:
                raise EOFError(f"it ends near frame {start + 1} of {n_frames}")
            # Every index is in range, and this mode is faster than the one that checks.
            yield as_real(frames.take(chosen, axis=1, mode="wrap"), stored.slope, stored.inter).T
        stream.read(1)  # gzip's checksum is tested at the end of the stream


def _write_bold(grid: Voxels, paths: Sequence[Path], frames: Frames, repetition_time: float) -> None:
    write_frames(paths[0], frames, (*grid.shape, len(frames)), np.float32, grid.affine, repetition_time)


def write_frames(
    path: Path,
    frames: Iterable[np.ndarray],
    shape: Sequence[int],
    dtype: DTypeLike,
    affine: np.ndarray,
    step: float = 1,
) -> None:
    """Save a compressed image, one frame at a time.

    Parameters
    ----------
    path : Path
        The .nii.gz file to write.
    frames : iterable of arrays of shape (n_voxels,)
        Each frame's values, in file order.
    shape : sequence of int
        The grid's shape, followed for a 4D image by the number of frames.
    dtype : dtype
        The type in which the values are stored.
    affine : array of shape (4, 4)
        Takes a voxel's indices to its position in mm.
    step : float, optional
        The seconds between frames.
    """
    header = nb.Nifti1Image(np.zeros((1, 1, 1), dtype), affine).header
    zooms = (*header.get_zooms(), step)
    header.set_data_shape(shape)
    header.set_zooms(zooms[: len(shape)])
    header.set_xyzt_units("mm", "sec")
    with (
        atomic(path) as temporary,
        temporary.open("wb") as file,
        # Without a name or a time in the gzip header, equal images are equal files.
        igzip.IGzipFile(filename="", mode="wb", compresslevel=1, fileobj=file, mtime=0) as stream,
    ):
        header.write_to(stream)
        for frame in frames:
            stream.write(frame.astype(dtype).tobytes())
