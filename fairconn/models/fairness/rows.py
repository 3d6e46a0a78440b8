"""Tidy tables that grow by a few rows for each comparison and target."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.models.inference import ALPHA, fdr

# This column is text even when no row has a reason.
_REASON = "reason"


class Key(NamedTuple):
    """The names of a comparison and a target, which are the first two columns of every table."""

    comparison: str
    target: str


class Rows:
    """A table that grows by small blocks of rows. One DataFrame is made at the end, since a block each would be slow.

    Parameters
    ----------
    columns : sequence of str
        The table's columns, after those of the `Key`.
    """

    def __init__(self, columns: Sequence[str]) -> None:
        self._pieces: dict[str, list[np.ndarray]] = {name: [] for name in (*Key._fields, *columns)}

    def add(self, *records: NamedTuple | None, **columns: object) -> None:
        """Add a block of rows, whose columns are the records' fields and the keywords.

        A sequence gives one value to each row, and a single value fills the block. A column that is not given, as
        when its record is None, is NaN. A field that is not among the table's columns is left out.
        """
        for record in records:
            if record is not None:
                columns.update(record._asdict())
        n_rows = _count_rows(columns.values())
        if n_rows == 0:
            return
        for name, pieces in self._pieces.items():
            values = columns.get(name, np.nan)
            is_text = isinstance(values, str) or name == _REASON
            piece = np.asarray(values, object if is_text else None)
            pieces.append(np.broadcast_to(piece, n_rows))

    def frame(self) -> pd.DataFrame:
        """Join the blocks."""
        columns = {}
        for name, pieces in self._pieces.items():
            columns[name] = np.concatenate(pieces) if pieces else np.empty(0)
        return pd.DataFrame(columns)


def _count_rows(columns: Iterable[object]) -> int:
    """Find the length of the columns that are sequences. Single values alone make one row."""
    for values in columns:
        if isinstance(values, list | tuple):
            return len(values)
        if isinstance(values, np.ndarray) and values.ndim > 0:
            return len(values)
    return 1


def with_fdr(table: pd.DataFrame, within: list[str], p: str = "p", q: str = "q") -> pd.DataFrame:
    """Add the column `q`: the column `p`, corrected over each set of rows that agree on the columns `within`."""
    table = table.copy(deep=False)
    if table.empty:
        table[q] = np.empty(0)
    else:
        table[q] = table.groupby(within, sort=False)[p].transform(fdr)
    return table


def with_findings(gaps: pd.DataFrame, within: list[str]) -> pd.DataFrame:
    """Add `q` and `finding` to a table of gaps, as `with_fdr` does.

    A model that does not predict a target has no accuracy to share out. So those rows keep their p, and get no q.
    """
    counted = gaps.assign(p=gaps["p"].where(gaps["target_predicted"].astype(bool)))
    q = with_fdr(counted, within)["q"]
    return gaps.assign(q=q, finding=q <= ALPHA)
