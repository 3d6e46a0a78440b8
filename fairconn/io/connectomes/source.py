"""Where a cohort's connectomes are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from fairconn.io.phenotypes import Visit
from fairconn.settings.group import Sources

QUALITY_MEASURES = ("mean_fd", "mean_dvars", "seconds_kept", "degrees_of_freedom", "mean_coverage")
MEASURE_NAMES = {
    "jenkinson": "Jenkinson's FD",
    "power": "Power's FD, which is about twice Jenkinson's",
    "scaled": "DVARS on a median of 1000",
    "standardized": "standardized DVARS, which lies near 1",
}


@dataclass(frozen=True)
class File:
    """One run's data.

    Attributes
    ----------
    path : Path
        The file.
    is_series : bool
        Whether it holds time series, rather than a matrix.
    member : str, optional
        The array's name, inside an .npz; or its axis and position, inside a stack.
    outliers : Path, optional
        XCP-D's mask of censored frames.
    """

    path: Path
    is_series: bool
    member: str | None = None
    outliers: Path | None = None

    def __str__(self) -> str:
        """Name the file, for a message."""
        return f"{self.path} ({self.member})" if self.member else str(self.path)


@dataclass(frozen=True)
class Source:
    """One set of connectomes: one atlas, one denoising and one kind.

    Attributes
    ----------
    description : str
        What they are, in words.
    settings : Sources
        How the files are read.
    files : mapping
        The runs of each visit that has a connectome, in the order of the IDs.
    labels : mapping
        Each visit's ID and session, as the files spell them.
    quality : DataFrame
        A row for every visit that was scanned, with `included`, `reason` and those of QUALITY_MEASURES that are known.
    atlas : Path, optional
        The atlas's image, to draw maps on.
    n_regions : int, optional
        How many regions each file must have, where the files cannot show it.
    recipe : mapping, optional
        The settings of our participant level, where that made the files.
    measure_types : mapping
        What `mean_fd` and `mean_dvars` are, as a key of `MEASURE_NAMES`, where that is known.
    unmatched_files : int
        How many files fit a pattern but no ID.
    row_order_of : str, optional
        For a stack, the table whose rows say who is who.
    """

    description: str
    settings: Sources
    files: Mapping[Visit, Sequence[File]]
    labels: Mapping[Visit, tuple[str, str]]
    quality: pd.DataFrame = field(default_factory=pd.DataFrame)
    atlas: Path | None = None
    n_regions: int | None = None
    recipe: Mapping[str, Any] | None = None
    measure_types: Mapping[str, str] = field(default_factory=dict)
    unmatched_files: int = 0
    row_order_of: str | None = None

    @property
    def paths(self) -> list[Path]:
        """Every file that is read, once."""
        runs = [file for visit_files in self.files.values() for file in visit_files]
        masks = [file.outliers for file in runs if file.outliers]
        return list(dict.fromkeys([*(file.path for file in runs), *masks]))
