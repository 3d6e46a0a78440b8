"""Whole series for each location, through a temporary file that has no name.

One pass over an image gives frames. Standardised DVARS and the denoised image need each location's whole series.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairconn.io.images.base import FLOAT32_BYTES, Bold

_VALUES_PER_CHUNK = 2**22


class Chunk(NamedTuple):
    """The whole series of some neighbouring locations.

    Attributes
    ----------
    start : int
        The column of the first of them.
    values : float32 array of shape (n_frames, n_some_locations)
        Their series.
    """

    start: int
    values: np.ndarray


class Spill:
    """A (n_frames, n_locations) float32 matrix on disk. Only the block in use is in memory.

    Parameters
    ----------
    n_frames, n_locations : int
        The matrix's shape. It starts as zeros.
    folder : Path
        A folder on the disk that is to hold it. The space is freed with the object.
    """

    def __init__(self, n_frames: int, n_locations: int, folder: Path) -> None:
        self.n_frames = n_frames
        self.n_locations = n_locations
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115  (lives as long as this)
        self._file.truncate(FLOAT32_BYTES * n_frames * n_locations)

    def read(self, frames: range, columns: range) -> np.ndarray:
        """Read a block of shape (len(frames), len(columns)). The columns must be consecutive."""
        block = np.empty((len(frames), len(columns)), np.float32)
        for frame, row in zip(frames, block, strict=True):
            self._seek(frame, columns.start)
            self._file.readinto(row.data)
        return block

    def write(self, first_frame: int, first_column: int, block: np.ndarray) -> None:
        """Write a block of shape (n_some_frames, n_some_locations), whose first value goes at the given place."""
        for frame, row in enumerate(np.ascontiguousarray(block, np.float32), start=first_frame):
            self._seek(frame, first_column)
            unwritten = row.data.cast("B")
            while unwritten:  # a file without a buffer may take only some of the bytes
                n_written = self._file.write(unwritten)
                unwritten = unwritten[n_written:]

    def series(self) -> Iterator[Chunk]:
        """Read the whole matrix, one chunk of locations after another."""
        chunk_size = max(1, _VALUES_PER_CHUNK // self.n_frames)
        for start in range(0, self.n_locations, chunk_size):
            stop = min(start + chunk_size, self.n_locations)
            yield Chunk(start, self.read(range(self.n_frames), range(start, stop)))

    def _seek(self, frame: int, column: int) -> None:
        self._file.seek(FLOAT32_BYTES * (frame * self.n_locations + column))


def spill_image(bold: Bold, mask: np.ndarray, folder: Path) -> Spill:
    """Copy an image's values to a spill in `folder`, at the locations where the boolean (bold.size,) mask is true."""
    spill = Spill(bold.n_frames, int(mask.sum()), folder)
    first_location = 0
    first_column = 0
    for part in bold.parts:
        chosen = np.flatnonzero(mask[first_location : first_location + part.size])
        if len(chosen):
            first_frame = 0
            for block in part.read(chosen):
                spill.write(first_frame, first_column, block.T)
                first_frame += block.shape[1]
        first_location += part.size
        first_column += len(chosen)
    return spill
