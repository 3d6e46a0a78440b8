"""The tables in a BIDS derivative dataset, and what their names say."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairconn.io.entities import parse_name
from fairconn.io.layouts.base import func_folders
from fairconn.io.phenotypes import Visit
from fairconn.io.series import read_numeric_columns
from fairconn.models.spelling import participant_key, session_key

SCAN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec")
REPEAT_ENTITIES = ("dir", "run")

# Before 0.6, giga_connectome put the atlas's size before the strategy in `desc`. XCP-D's `<N>volumes` is not one.
_SIZE_IN_DESC = r"\d+(Parcels\d+Networks|dimensions)?"
_BEFORE_STRATEGY_IN_DESC = r"^mean|^.*?denoise"

# From 0.12 on, XCP-D can end every column's name with the hash of its settings.
_HASH_ENDING = re.compile(r"_hash-[^_]+$")


@dataclass(frozen=True)
class DerivativeFile:
    """One TSV, with the entities and the suffix of its name."""

    path: Path
    entities: dict[str, str]
    suffix: str

    @property
    def visit(self) -> Visit:
        """Whose it is, and of which session."""
        return Visit(participant_key(self.entities["sub"]), session_key(self.entities.get("ses", "")))

    @property
    def run(self) -> tuple[str, ...]:
        """The labels that all files of one run share."""
        return self.labels(*SCAN_ENTITIES, *REPEAT_ENTITIES, "hash")

    @property
    def description(self) -> str:
        """Its ``desc``, or an empty text."""
        return self.entities.get("desc", "")

    @property
    def is_series(self) -> bool:
        """Whether it holds time series, as opposed to a matrix or QC."""
        return self.suffix == "timeseries"

    @property
    def atlas(self) -> str:
        """The atlas's label, with its size where that stands in ``desc``."""
        label = self.entities.get("atlas", self.entities.get("seg", ""))
        size = re.match(rf"{_SIZE_IN_DESC}(?!\d*volumes)", self.description)
        return label + size[0] if size else label

    @property
    def strategy(self) -> str:
        """The denoising strategy's label, as other tools write it. XCP-D's is the hash of its settings, if any."""
        if "hash" in self.entities:
            return self.entities["hash"]
        after_size = re.sub(f"^{_SIZE_IN_DESC}", "", self.description)
        return re.sub(_BEFORE_STRATEGY_IN_DESC, "", after_size, count=1)

    @property
    def measure(self) -> str:
        """The kind of matrix in lower case, or ``mean`` for parcel series."""
        for key in ("stat", "meas", "measure"):
            if key in self.entities:
                return self.entities[key].lower()
        return "mean"

    def labels(self, *keys: str) -> tuple[str, ...]:
        """Give its label for each of some entities; an empty text for one that it lacks."""
        return tuple(self.entities.get(key, "") for key in keys)


def without_hash(name: str) -> str:
    """Give a column's or a region's name as XCP-D writes it without a hash."""
    return _HASH_ENDING.sub("", name) if "_hash-" in name else name


def read_hashed_columns(path: Path) -> dict[str, np.ndarray]:
    """Read the numeric columns of one of XCP-D's tables, under their names without a hash."""
    return {without_hash(name): values for name, values in read_numeric_columns(path).items()}


def list_tables(root: Path, participants: Collection[str]) -> list[DerivativeFile]:
    """List the TSVs in the ``func`` folders of some participants, given by their keys, or else of everybody."""
    tables = []
    for person in sorted(root.glob("sub-*/")):
        if participants and participant_key(person.name) not in participants:
            continue
        for folder in func_folders(person):
            for path in folder.iterdir():
                name = parse_name(path.name) if path.suffix == ".tsv" else None
                if name and "sub" in name.entities:
                    tables.append(DerivativeFile(path, name.entities, name.suffix))
    return tables
