"""NIfTI volumes. Frames follow each other in the file, so they stream through isal."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np
from isal import igzip

from fairconn.connectome.parcels import Part
from fairconn.errors import InputError
from fairconn.io.files import atomic
from fairconn.io.images.base import BLOCK_BYTES, Bold, Frames, Voxels, as_real, check_size, reading

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}


def load_header(path: Path, dimensions: int) -> Any:
    """The image, with its size checked and its data unread."""
    with reading(path):
        image: Any = nb.load(path)
    if len(image.shape) < dimensions or np.prod(image.shape[dimensions:]) != 1:
        raise InputError(f"{path} has the shape {image.shape}; a {dimensions}D image is needed. Check the file.")
    n_voxels, n_frames = int(np.prod(image.shape[:3], dtype=object)), (*image.shape, 1)[3]
    check_size(path, n_voxels, int(n_frames), image.get_data_dtype().itemsize, path.suffix == ".gz")
    return image


def read_volume(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A 3D image's values and affine."""
    image = load_header(path, 3)
    with reading(path):
        return np.nan_to_num(np.asanyarray(image.dataobj)).reshape(image.shape[:3]), image.affine


def open_nifti(path: Path) -> Bold:
    image = load_header(path, 4)
    grid, n_frames, proxy = Voxels(image.shape[:3], image.affine), image.shape[3], image.dataobj

    def read(chosen: np.ndarray) -> Iterator[np.ndarray]:
        batch = max(1, BLOCK_BYTES // (len(grid) * proxy.dtype.itemsize))
        buffer = np.empty((batch if batch >= 8 else 1, len(grid)), proxy.dtype)
        with reading(path), igzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            stream.read(proxy.offset)
            for start in range(0, n_frames, len(buffer)):
                frames = buffer[: n_frames - start]
                if stream.readinto(frames.view(np.uint8).data) < frames.nbytes:
                    raise EOFError(f"it ends near frame {start + 1} of {n_frames}")
                yield as_real(frames.take(chosen, axis=1, mode="wrap"), proxy.slope, proxy.inter).T
            stream.read(1)  # the checksum is tested at the end of the stream

    def write(paths: Sequence[Path], frames: Frames, repetition_time: float) -> None:
        write_frames(paths[0], frames, (*grid.shape, len(frames)), np.float32, grid.affine, repetition_time)

    seconds = float(image.header.get_zooms()[3]) * _SECONDS.get(image.header.get_xyzt_units()[1], 0)
    return Bold([grid], [Part(len(grid), read)], n_frames, round(seconds, 6), write)


def write_frames(
    path: Path,
    frames: Iterable[np.ndarray],
    shape: Sequence[int],
    dtype: Any,
    affine: np.ndarray,
    step: float = 1,
) -> None:
    """Save flat frames, in file order, one at a time."""
    header = nb.Nifti1Image(np.zeros((1, 1, 1), dtype), affine).header
    zooms = header.get_zooms()
    header.set_data_shape(shape)
    header.set_zooms((*zooms, step)[: len(shape)])
    header.set_xyzt_units("mm", "sec")
    # Without a name or a time in the gzip header, equal images are equal files.
    with atomic(path) as partial, partial.open("wb") as raw, igzip.IGzipFile("", "wb", 1, raw, mtime=0) as stream:
        header.write_to(stream)
        for frame in frames:
            stream.write(frame.astype(dtype).tobytes())
