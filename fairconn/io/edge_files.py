"""The files in which connectomes pass between the group level's nodes. docs/embedding.md describes them.

`source.json` lists the files to read. In a folder of edges, `edges.npy` holds what was read, and `edges.json` says
whose it is.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fairconn.errors import InputError
from fairconn.io.connectomes.source import File, Source
from fairconn.io.files import checksum, read_json, write_text
from fairconn.io.phenotypes import Visit
from fairconn.settings.group import Sources

EDGES = "edges.npy"


@dataclass(frozen=True, kw_only=True)
class EdgeInfo:
    """What an array of edges holds.

    Attributes
    ----------
    participant_id, session : list of str
        The ID and the session of each row. A session is empty where the data have none.
    regions : list of str
        The regions. The columns are the upper triangle of their matrix, row by row, as Fisher z.
    key : str
        A hash of all that the edges were made from.
    strategy : str
        The denoising's name, for the cohort's QC.
    description : str
        What the connectomes are, in words.
    recipe : dict, optional
        The settings of our participant level, where that made them.
    atlas : str, optional
        The path of the atlas's image.
    measure_types : dict
        What the QC measures that came with the connectomes are, as in `Source`.
    """

    participant_id: list[str]
    session: list[str]
    regions: list[str]
    key: str
    strategy: str = "as given"
    description: str = "matrices"
    recipe: dict[str, Any] | None = None
    atlas: str | None = None
    measure_types: dict[str, str] = field(default_factory=dict)

    @property
    def n_edges(self) -> int:
        """The number of pairs of regions."""
        return len(self.regions) * (len(self.regions) - 1) // 2


@dataclass(frozen=True)
class Listing:
    """Connectomes that were found, and are yet to be read.

    Attributes
    ----------
    source : Source
        The files.
    info : EdgeInfo
        What they will give.
    stamp : str
        A hash of the files' sizes and times when `info.key` was taken, which shows a change in the meantime.
    """

    source: Source
    info: EdgeInfo
    stamp: str


def write_listing(path: Path, listing: Listing) -> Path:
    """Save `source.json`."""
    source = listing.source
    files = [[vars(file) for file in runs] for runs in source.files.values()]
    content = {
        "edges": asdict(listing.info),
        "stamp": listing.stamp,
        "settings": source.settings.record(),
        "n_regions": source.n_regions,
        "files": files,
    }
    return write_text(path, json.dumps(content, default=str))


def read_listing(path: Path) -> Listing:
    """Read `source.json`."""
    content = read_json(path)
    try:
        info = EdgeInfo(**content["edges"])
        visits = map(Visit, info.participant_id, info.session, strict=False)
        files = {visit: list(map(_as_file, runs)) for visit, runs in zip(visits, content["files"], strict=True)}
        settings = Sources.from_values(content["settings"])
        source = Source(info.description, settings, files, labels={}, n_regions=content["n_regions"])
        return Listing(source, info, content["stamp"])
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not a list of connectomes ({error!r}). Give the file that PlanGroup wrote."
        ) from None


def _as_file(entry: dict[str, Any]) -> File:
    outliers = entry["outliers"] and Path(entry["outliers"])
    return File(Path(entry["path"]), entry["is_series"], entry["member"], outliers)


def write_edge_info(edge_dir: Path, info: EdgeInfo) -> None:
    """Save `edges.json`."""
    write_text(edge_dir / "edges.json", json.dumps(vars(info)))


def read_edge_info(edge_dir: Path) -> EdgeInfo:
    """Read `edges.json`. It needs only `participant_id` and `regions`."""
    path = edge_dir / "edges.json"
    content = read_json(path)
    try:
        content.setdefault("session", [""] * len(content["participant_id"]))
        if "key" not in content:
            content["key"] = checksum(edge_dir / EDGES) + checksum(path)
        return EdgeInfo(**content)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} must list `participant_id` and `regions` ({error!r}). Mend it.") from None


def map_edges(edge_dir: Path, info: EdgeInfo) -> np.ndarray:
    """Map `edges.npy` into memory, without reading it."""
    edges = np.asarray(np.load(edge_dir / EDGES, mmap_mode="r"))
    expected = (len(info.participant_id), info.n_edges)
    if edges.shape != expected:
        raise InputError(f"{edge_dir / EDGES} has the shape {edges.shape}, and edges.json describes {expected}.")
    return edges
