"""The denoised image itself, in bounded memory."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from fairconn.atlases.meshes import load_mesh
from fairconn.connectome import smoothing
from fairconn.connectome.denoising import Denoiser
from fairconn.errors import MissingInputError
from fairconn.io.images.base import Bold, Frames, Piece, Surface
from fairconn.io.images.spill import spill_image


def write_denoised(bold: Bold, mask: np.ndarray, denoiser: Denoiser, fwhm: float, paths: Sequence[Path]) -> None:
    """Save the kept frames. Locations outside the mask, or without signal, are 0."""
    spill = spill_image(bold, mask, Path.cwd())
    inside = np.flatnonzero(mask)
    valid = np.zeros(bold.size, bool)
    for start, chunk in spill.series():
        cleaned = denoiser(chunk[-len(denoiser.keep) :])
        valid[inside[start : start + chunk.shape[1]]] = np.isfinite(cleaned[0])
        spill.write(0, start, np.nan_to_num(cleaned))
    smooth = _smoother(bold.pieces, fwhm) if fwhm else None
    # Dividing by the smoothed mask keeps the empty locations from pulling their neighbours to 0.
    scale = np.divide(1, smooth(valid.astype(float)), out=np.zeros(bold.size), where=valid) if smooth else 1

    def make(number: int) -> np.ndarray:
        frame = np.zeros(bold.size, np.float32)
        frame[inside] = spill.read(range(number, number + 1), range(len(inside)))[0]
        return (smooth(frame) * scale).astype(np.float32) if smooth else frame

    bold.write(paths, Frames(int(denoiser.keep.sum()), make), denoiser.repetition_time)


def _smoother(pieces: Sequence[Piece], fwhm: float) -> Callable[[np.ndarray], np.ndarray]:
    kernels = []
    for piece in pieces:
        if isinstance(piece, Surface):
            if (mesh := load_mesh(piece.mesh_size, piece.hemisphere)) is None:
                raise MissingInputError(
                    f"Smoothing needs the mesh of {piece.mesh_size:,} vertices. For fsLR 32k and fsaverage, "
                    "`fairconn-fetch --spaces SPACE` downloads it."
                )
            kernels.append(smoothing.surface_kernel(*mesh, fwhm)[piece.vertices][:, piece.vertices])
        elif piece.indices is not None:
            kernels.append(smoothing.point_kernel(piece.indices @ piece.affine[:3, :3].T, fwhm))
        else:
            shape, size = piece.shape[::-1], np.linalg.norm(piece.affine[:3, :3], axis=0)[::-1]
            return lambda frame: smoothing.smooth_volume(frame.reshape(shape), fwhm, size).ravel()
    return sparse.block_diag(kernels, "csr").dot
