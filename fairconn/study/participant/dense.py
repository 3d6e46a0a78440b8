"""The denoised image itself, in bounded memory."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from fairconn.atlases.meshes import load_mesh
from fairconn.connectome import smoothing
from fairconn.connectome.denoising import Denoiser
from fairconn.errors import MissingInputError
from fairconn.io.images.base import Bold, Frames, Piece, Surface, Voxels
from fairconn.io.images.spill import spill_image

Smoother = Callable[[np.ndarray], np.ndarray]


def write_denoised(
    bold: Bold, mask: np.ndarray, denoiser: Denoiser, fwhm: float, paths: Sequence[Path], work_dir: Path
) -> None:
    """Denoise every location, and save the kept frames. Locations outside the mask, or without signal, are 0.

    Parameters
    ----------
    mask : array of bool, shape (n_locations,)
    fwhm : float
        The smoothing in mm; 0 is none.
    paths : sequence of Path
        One file, or GIFTI's left and right.
    work_dir : Path
        Holds the image's values meanwhile, since they are read by frame and denoised by location.
    """
    spill = spill_image(bold, mask, work_dir)
    inside = np.flatnonzero(mask)
    has_signal = np.zeros(bold.size, bool)
    n_frames = len(denoiser.keep)  # after the dummy scans
    for start, chunk in spill.series():
        cleaned = denoiser(chunk[-n_frames:])
        has_signal[inside[start : start + chunk.shape[1]]] = np.isfinite(cleaned[0])
        spill.write(0, start, np.nan_to_num(cleaned))

    smooth = _smoother_within(has_signal, bold.pieces, fwhm) if fwhm else None

    def make_frame(number: int) -> np.ndarray:
        frame = np.zeros(bold.size, np.float32)
        frame[inside] = spill.read(range(number, number + 1), range(len(inside)))[0]
        return smooth(frame) if smooth else frame

    bold.write(paths, Frames(int(denoiser.keep.sum()), make_frame), denoiser.repetition_time)


def _smoother_within(has_signal: np.ndarray, pieces: Sequence[Piece], fwhm: float) -> Smoother:
    """Smooth as ``K x / K mask``, which keeps the empty locations from pulling their neighbours to 0."""
    smooth = _smoother(pieces, fwhm)
    scale = np.divide(1, smooth(has_signal.astype(float)), out=np.zeros(len(has_signal)), where=has_signal)

    def smooth_within(frame: np.ndarray) -> np.ndarray:
        return (smooth(frame) * scale).astype(np.float32)

    return smooth_within


def _smoother(pieces: Sequence[Piece], fwhm: float) -> Smoother:
    """Smooth a whole grid, or else each hemisphere and CIFTI structure by itself."""
    kernels = []
    for piece in pieces:
        if isinstance(piece, Surface):
            kernels.append(_surface_kernel(piece, fwhm))
        elif piece.indices is not None:
            positions_mm = piece.indices @ piece.affine[:3, :3].T
            kernels.append(smoothing.point_kernel(positions_mm, fwhm))
        else:
            return partial(_smooth_grid, piece, fwhm)
    return sparse.block_diag(kernels, "csr").dot


def _surface_kernel(surface: Surface, fwhm: float) -> sparse.csr_array:
    mesh = load_mesh(surface.mesh_size, surface.hemisphere)
    if mesh is None:
        raise MissingInputError(
            f"Smoothing needs the mesh of {surface.mesh_size:,} vertices. For fsLR 32k and fsaverage, "
            "`fairconn-fetch --spaces SPACE` downloads it."
        )
    return smoothing.surface_kernel(*mesh, fwhm)[surface.vertices][:, surface.vertices]


def _smooth_grid(grid: Voxels, fwhm: float, frame: np.ndarray) -> np.ndarray:
    # A frame is in file order, in which the first axis runs fastest.
    volume = frame.reshape(grid.shape[::-1])
    voxel_sizes = np.linalg.norm(grid.affine[:3, :3], axis=0)[::-1]
    return smoothing.smooth_volume(volume, fwhm, voxel_sizes).ravel()
