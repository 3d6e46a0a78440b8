"""Whole series per location, for the two jobs that one pass cannot do, through a file that has no name."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fairconn.io.images.base import Bold

_CHUNK_VALUES = 2**22


class Spill:
    """A (frames, locations) float32 matrix on disk. Each access maps it anew, so memory stays bounded."""

    def __init__(self, n_frames: int, n_locations: int, folder: Path) -> None:
        self.shape = n_frames, n_locations
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115  (lives as long as this)
        self._file.truncate(4 * n_frames * n_locations)

    def read(self, frames: range, columns: range) -> np.ndarray:
        block = np.empty((len(frames), len(columns)), np.float32)
        for frame, row in zip(frames, block, strict=True):
            self._file.seek(4 * (frame * self.shape[1] + columns.start))
            self._file.readinto(row.data)
        return block

    def write(self, first_frame: int, first_column: int, block: np.ndarray) -> None:
        for frame, row in enumerate(np.ascontiguousarray(block, np.float32), first_frame):
            self._file.seek(4 * (frame * self.shape[1] + first_column))
            remaining = row.data.cast("B")
            while remaining:
                remaining = remaining[self._file.write(remaining) :]

    def series(self) -> Iterator[tuple[int, np.ndarray]]:
        """The first column and the whole series of one chunk of locations after another."""
        step = max(1, _CHUNK_VALUES // self.shape[0])
        for start in range(0, self.shape[1], step):
            yield start, self.read(range(self.shape[0]), range(start, min(start + step, self.shape[1])))


def spill_image(bold: Bold, mask: np.ndarray, folder: Path) -> Spill:
    """The image's values at the locations of the mask."""
    spill = Spill(bold.n_frames, int(mask.sum()), folder)
    location = column = 0
    for part in bold.parts:
        chosen, frame = np.flatnonzero(mask[location : location + part.size]), 0
        for block in part.read(chosen) if len(chosen) else ():
            spill.write(frame, column, block.T)
            frame += block.shape[1]
        location, column = location + part.size, column + len(chosen)
    return spill
