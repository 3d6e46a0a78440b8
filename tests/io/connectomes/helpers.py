"""Three people's simulated time series, and reading a folder of connectomes as a study does."""

from typing import NamedTuple

import numpy as np

from fairconn.io.connectomes import Finder
from fairconn.io.connectomes.source import Source
from fairconn.settings.common import Selection
from fairconn.settings.group import Sources
from fairconn.study.group.edges import list_source, read_edges

NAMES = ["a", "b", "c", "d", "e"]
SERIES = [np.random.default_rng(n_frames).standard_normal((n_frames, len(NAMES))) for n_frames in (30, 40, 50)]


class Loaded(NamedTuple):
    edges: np.ndarray
    source: Source


def fisher_edges(series):
    """The upper triangle of NumPy's own correlations of (frames, regions), in Fisher z."""
    upper = np.triu_indices(series.shape[1], 1)
    return np.arctanh(np.corrcoef(series.T)[upper])


def assert_edges_of(edges, all_series):
    """Each row of the edges is that of one person's series, to single precision."""
    np.testing.assert_allclose(edges, [fisher_edges(series) for series in all_series], atol=1e-6)


def find(folder, known=(), tables=(), **settings):
    return Finder(folder, folder / "out", Selection(), known, tables).find(Sources(**settings))


def load(folder, known=(), **settings):
    source = find(folder, known, **settings)
    edge_dir = read_edges(list_source(source), folder / "cache", cpus=2)
    return Loaded(np.load(edge_dir / "edges.npy"), source)
