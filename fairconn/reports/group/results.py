"""What an analysis's folder holds, read on demand."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairconn.atlases.geometry import load_atlas, picture
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.dataset import atlas_folder

# Past these, a page would be too heavy to open. The tables hold everything.
MOST_TARGETS = 120
MOST_COMPARISONS = 12
MOST_DETAILS = 240

# The columns that release 0.1.0 did not write, and that are read as missing where a table lacks them.
_LATER_COLUMNS = {
    "accuracy": ["r_ci_low", "r_ci_high", "baseline_r2", "total_r2"],
    "fairness": ["achieved", "target_predicted", "undecided"],
    "diagnostics": ["mean_difference", "mean_difference_p"],
}

Row = Mapping[Hashable, Any]


class Results:
    """The records and tables that a report is drawn from.

    Attributes
    ----------
    quality, prediction, audit
        The record of each stage, or None where the analysis lacks it.
    table : callable
        Gives a table by its name, such as ``"accuracy"``. It is empty if no stage has it.
    """

    def __init__(self, folder: AnalysisFolder) -> None:
        stages = folder.stages()
        self.folder = folder
        self.quality = stages.quality
        self.prediction = stages.prediction
        self.audit = stages.audit
        self.table = cache(self._read_table)

    def _read_table(self, name: str) -> pd.DataFrame:
        table = self.folder.table(name)
        if table.columns.empty:
            return table
        return table.assign(**{column: np.nan for column in _LATER_COLUMNS.get(name, []) if column not in table})

    def rows_of(self, name: str, comparison: str, target: str | None = None) -> pd.DataFrame:
        """Give a table's rows for one comparison, and for one target if that is given."""
        table = self.table(name)
        rows = table[table["comparison"] == comparison]
        return rows if target is None else rows[rows["target"] == target]

    @cached_property
    def targets(self) -> list[str]:
        """The targets that get figures of their own, the best predicted first."""
        ranked = self.table("accuracy").sort_values("r", ascending=False, kind="stable")
        return list(ranked["target"][:MOST_TARGETS])

    @cached_property
    def comparisons(self) -> list[str]:
        """The comparisons that get figures: all, or the ones with the smallest q."""
        smallest_q = self.table("fairness").groupby("comparison", sort=False)["q"].min()
        shown = set(smallest_q.sort_values(kind="stable").index[:MOST_COMPARISONS])
        return [name for name in smallest_q.index if name in shown]

    def by_comparison(self, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield each comparison that is shown, with its rows of a table."""
        table = self.table(name)
        if table.empty:
            return
        for comparison in self.comparisons:
            yield comparison, table[table["comparison"] == comparison]

    @cached_property
    def brain(self) -> np.ndarray | None:
        """The regions as pixels, to paint maps on; None where the atlas is not known."""
        if self.prediction is None or self.prediction.atlas is None:
            return None
        if "brain.npz" in self.prediction.files:
            with np.load(self.folder.path / "brain.npz") as stored:
                return stored["regions"]
        # Release 0.1.0 stored no picture, and a surface has none until its mesh is fetched.
        atlas = load_atlas(self._find_atlas(Path(self.prediction.atlas)), self.prediction.regions)
        return picture(atlas) if atlas else None

    def _find_atlas(self, recorded: Path) -> Path:
        """Our participant level's atlas moves with OUTPUT."""
        output_dir = self.folder.path.parents[1]
        moved = atlas_folder(output_dir, recorded.parent.name.removeprefix("atlas-")) / recorded.name
        return moved if moved.exists() else recorded
