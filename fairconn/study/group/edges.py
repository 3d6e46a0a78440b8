"""A cohort's edges, read once and kept as one (visits, edges) array of Fisher z."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from fairconn.connectome.correlation import mean_over_runs
from fairconn.io.connectomes.arrays import close_archives
from fairconn.io.connectomes.reader import Reader
from fairconn.io.connectomes.source import File, Source
from fairconn.io.files import atomic, digest
from fairconn.study.workers import spread_over

_BATCH = 32


def _write_batch(reader: Reader, path: Path, batch: tuple[int, Sequence[Sequence[File]]]) -> None:
    """Read some visits' runs, and write their edges from the batch's offset."""
    offset, visits = batch
    with path.open("r+b") as stream:
        stream.seek(offset)
        for runs in visits:
            edges = reader.edges(runs[0]) if len(runs) == 1 else mean_over_runs(map(reader.edges, runs))
            stream.write(edges.astype("<f4").tobytes())


def load_edges(source: Source, folder: Path, cpus: int = 1) -> Path:
    """The .npy of the source's edges, made unless it is there. It replaces the one of any older files."""
    prefix = digest([source.settings, source.description, list(source.files)])
    path = folder / f"{prefix}-{source.key}.npy"
    if path.exists():
        return path
    reader, visits = Reader(source), list(source.files.values())
    shape = len(visits), len(reader.regions) * (len(reader.regions) - 1) // 2
    with atomic(path) as unfinished:
        with unfinished.open("wb") as stream:
            np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
            start = stream.tell()
        batches = [(start + 4 * shape[1] * at, visits[at : at + _BATCH]) for at in range(0, len(visits), _BATCH)]
        list(spread_over(cpus, partial(_write_batch, reader, unfinished), batches))
    close_archives()
    for stale in set(folder.glob(f"{prefix}-*.npy")) - {path}:
        stale.unlink(missing_ok=True)
    return path
