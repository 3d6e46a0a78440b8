"""Where a cohort's connectomes are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fairconn import __version__
from fairconn.io.files import digest, fingerprint
from fairconn.io.phenotypes import Visit
from fairconn.settings.group import Sources

QUALITY_MEASURES = ("mean_fd", "mean_dvars", "seconds_kept", "degrees_of_freedom", "mean_coverage")


@dataclass(frozen=True)
class File:
    """One run's data. `member` is its name inside an .npz, and `outliers` is XCP-D's frame mask."""

    path: Path
    is_series: bool
    member: str | None = None
    outliers: Path | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)


@dataclass(frozen=True)
class Source:
    """`files` holds the runs of each visit, in order of ID. `labels` spells each ID as the files do.

    `quality` has a row for everybody who was scanned, with `included`, `reason` and QUALITY_MEASURES.
    `recipe` is our participant level's settings, where that made the files.
    """

    description: str
    settings: Sources
    files: Mapping[Visit, Sequence[File]]
    labels: Mapping[Visit, tuple[str, str]]
    quality: pd.DataFrame = field(default_factory=pd.DataFrame)
    atlas: Path | None = None
    n_regions: int | None = None
    recipe: Mapping[str, Any] | None = None
    unmatched_files: int = 0

    @cached_property
    def key(self) -> str:
        """Changes with any file, and with any setting that changes how the files are read."""
        files = [file for runs in self.files.values() for file in runs]
        paths = dict.fromkeys(path for file in files for path in (file.path, file.outliers) if path)
        reading = self.settings.kind, self.settings.matrix_values, self.settings.timeseries_layout
        return digest([__version__, reading, list(self.files), [file.member for file in files], fingerprint(paths)])
