"""What an analysis's folder holds, read on demand."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairconn.atlases.geometry import load_atlas, picture
from fairconn.io.analysis import AnalysisFolder

# Past these, a page would be too heavy to open. The tables hold everything.
MOST_TARGETS = 120
MOST_COMPARISONS = 12
MOST_DETAILS = 240


class Results:
    """`cohort`, `prediction` and `audit` are the stages' records, empty where a stage is absent."""

    def __init__(self, folder: AnalysisFolder) -> None:
        stages = folder.stages()
        self.cohort: dict[str, Any] = stages.get("cohort", {})
        self.prediction: dict[str, Any] = stages.get("prediction", {})
        self.audit: dict[str, Any] = stages.get("audit", {})
        self.table = cache(folder.table)

    @cached_property
    def targets(self) -> list[str]:
        """Those that get figures of their own, the best predicted first."""
        return list(self.table("accuracy").sort_values("r", ascending=False, kind="stable")["target"][:MOST_TARGETS])

    @cached_property
    def comparisons(self) -> list[str]:
        """Those that get figures: all, or the ones with the smallest q."""
        smallest = self.table("fairness").groupby("comparison", sort=False)["q"].min()
        shown = set(smallest.sort_values(kind="stable").index[:MOST_COMPARISONS])
        return [name for name in smallest.index if name in shown]

    def by_comparison(self, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """A table's rows for each comparison that is shown."""
        table = self.table(name)
        return ((shown, table[table["comparison"] == shown]) for shown in (self.comparisons if len(table) else ()))

    @cached_property
    def brain(self) -> np.ndarray | None:
        atlas = load_atlas(self.prediction["atlas"], self.prediction["regions"])
        return picture(atlas) if atlas else None
