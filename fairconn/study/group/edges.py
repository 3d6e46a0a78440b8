"""A cohort's edges, read once and kept as one (n_visits, n_edges) array of Fisher z."""

import shutil
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairconn import __version__
from fairconn.connectome.correlation import mean_over_runs
from fairconn.errors import InputError, listed
from fairconn.io.connectomes.arrays import close_archives
from fairconn.io.connectomes.reader import Reader
from fairconn.io.connectomes.source import File, Source
from fairconn.io.edge_files import EDGES, EdgeInfo, Listing, write_edge_info
from fairconn.io.files import atomic, checksum, digest, fingerprint, sweep_partials
from fairconn.io.unreadable import naming_unreadable
from fairconn.models.cohort import Cohort, visit_keys
from fairconn.study.workers import spread_over

_VISITS_PER_BATCH = 32
_BYTES_PER_EDGE = 4


class _Batch(NamedTuple):
    """Some visits' runs, and where in the file their edges start, in bytes."""

    offset: int
    visits: Sequence[Sequence[File]]


def list_source(source: Source, strategy: str = "as given") -> Listing:
    """Describe the edges that a source will give, and take the key of its files' content."""
    paths = source.paths
    stamp = fingerprint(paths)
    labels = [source.labels[visit] for visit in source.files]
    regions = Reader(source).regions if source.files else []
    settings = source.settings
    reading = [settings.kind, settings.matrix_values, settings.triangle, settings.timeseries_layout]
    runs = [[(file.member, file.is_series, bool(file.outliers)) for file in files] for files in source.files.values()]
    content = [_content_key(path) for path in paths]
    info = EdgeInfo(
        participant_id=[participant for participant, _ in labels],
        session=[session for _, session in labels],
        regions=regions,
        key=digest([__version__, reading, list(source.files), runs, content]),
        strategy=strategy,
        description=source.description,
        recipe=None if source.recipe is None else dict(source.recipe),
        atlas=None if source.atlas is None else str(source.atlas),
        measure_types=dict(source.measure_types),
    )
    return Listing(source, info, stamp)


def _content_key(path: Path) -> str:
    """Hash a file's content. An .npz lists a checksum of each of its arrays, which spares reading gigabytes."""
    with naming_unreadable(path):
        if path.suffix != ".npz":
            return checksum(path)
        with zipfile.ZipFile(path) as archive:
            return digest(sorted((member.filename, member.file_size, member.CRC) for member in archive.infolist()))


def read_edges(listing: Listing, cache_dir: Path, cpus: int = 1, reuse: bool = True) -> Path:
    """Read a source's files into a folder of edges inside `cache_dir`, and return that folder.

    With `reuse`, edges that were read from the very same content are kept. Those that were read from earlier versions
    of the same files are deleted.
    """
    source = listing.source
    info = listing.info
    prefix = digest([source.settings, info.description, info.participant_id])
    folder = cache_dir / f"{prefix}-{info.key}"
    for older in set(cache_dir.glob(f"{prefix}-*")) - {folder}:
        shutil.rmtree(older, ignore_errors=True)
    sweep_partials(folder.glob(".*.partial"))
    if not (reuse and (folder / EDGES).exists()):
        with atomic(folder / EDGES) as unfinished:
            _write_edges(source, info.n_edges, unfinished, cpus)
            if fingerprint(source.paths) != listing.stamp:
                raise InputError(
                    f"The connectomes ({listed(source.paths, 2)}) changed while they were being read. Run again once "
                    "they are complete."
                )
    write_edge_info(folder, info)
    return folder


def _write_edges(source: Source, n_edges: int, path: Path, cpus: int) -> None:
    visits = list(source.files.values())
    with path.open("wb") as stream:
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(visits), n_edges)}
        np.lib.format.write_array_header_1_0(stream, header)
        start = stream.tell()
    if not visits:
        return

    batches = []
    for first in range(0, len(visits), _VISITS_PER_BATCH):
        batches.append(_Batch(start + _BYTES_PER_EDGE * n_edges * first, visits[first : first + _VISITS_PER_BATCH]))
    try:
        list(spread_over(cpus, partial(_write_batch, Reader(source), path), batches))
    finally:
        close_archives()


def _write_batch(reader: Reader, path: Path, batch: _Batch) -> None:
    with path.open("r+b") as stream:
        stream.seek(batch.offset)
        for runs in batch.visits:
            edges = reader.edges(runs[0]) if len(runs) == 1 else mean_over_runs(map(reader.edges, runs))
            stream.write(edges.astype("<f4").tobytes())


def find_rows(cohort: Cohort, info: EdgeInfo) -> np.ndarray:
    """Find the row of the edges of each person who takes part."""
    keys = visit_keys(info.participant_id, info.session)
    if not keys.is_unique:
        raise InputError(f"The edges list {keys[keys.duplicated()][0][0]!r} twice. Keep one row for each visit.")
    rows = keys.get_indexer(cohort.visits)
    if (rows < 0).any():
        absent = cohort.ids["participant_id"][rows < 0]
        raise InputError(f"The edges lack {listed(absent, 4)}, who are in the cohort. Give that cohort's edges.")
    return rows
