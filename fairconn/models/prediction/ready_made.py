"""Predictions that another model made, checked and put in one order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, suggest
from fairconn.models.cohort import Cohort, visit_keys
from fairconn.models.columns import as_quantity, find_column, has_column
from fairconn.models.spelling import fold
from fairconn.settings.group import Phenotypes

VALUES = ["observed", "predicted"]
_DEFAULTS = {"session": "", "target": "target", "repeat": 1, "fold": 1}


def tidy_predictions(table: pd.DataFrame, targets: Sequence[str], coding: Phenotypes, origin: str) -> pd.DataFrame:
    """Check a table of predictions, and sort it so that no result depends on its order.

    Parameters
    ----------
    table : DataFrame
        With `participant_id`, `observed` and `predicted`, and optionally `session`, `target`, `repeat` and `fold`.
        A column `line` may say where each row stands in a file.
    targets : sequence of str
        The targets to keep. With none, all are kept.
    coding : Phenotypes
        Which values mean missing.
    origin : str
        The table's name, for messages.

    Returns
    -------
    DataFrame
        With all seven columns, and without the rows that lack a value. Repeats and folds are numbered from 1.
    """
    for name in ("participant_id", *VALUES):
        if name not in table:
            raise InputError(
                f"{origin} has no column {name!r}. {suggest(name, map(str, table.columns))} It needs participant_id, "
                "observed and predicted."
            )
    rows = table.assign(**{name: value for name, value in _DEFAULTS.items() if name not in table})
    rows = rows.reset_index(drop=True)
    rows["target"] = _spell_targets(rows, origin)
    rows["repeat"] = _number_labels(rows["repeat"])
    rows["fold"] = _number_labels(rows["fold"])
    visits = visit_keys(rows["participant_id"], rows["session"])
    rows["participant_key"] = visits.get_level_values("participant_id")
    rows["session_key"] = visits.get_level_values("session")
    order = ["target", "repeat", "fold", "participant_key", "session_key"]
    _check_no_duplicates(rows, order, origin)

    rows = rows[rows["target"].isin(_choose_targets(targets, list(rows["target"].unique()), origin))]
    rows = rows.sort_values(order, ignore_index=True)
    for name in VALUES:
        values = rows[name].to_numpy(float, na_value=np.nan, copy=True)
        for positions in rows.groupby("target").indices.values():
            values[positions] = as_quantity(values[positions], name, coding)
        rows[name] = values
    return rows.dropna(subset=VALUES)[["participant_id", *_DEFAULTS, *VALUES]].reset_index(drop=True)


def locate_predictions(rows: pd.DataFrame, cohort: Cohort, targets: Sequence[str]) -> pd.DataFrame:
    """Give tidy rows their `person` and `target` as positions, and drop those of people who take no part.

    `targets` spells the cohort's targets as the rows do.
    """
    person = cohort.visits.get_indexer(visit_keys(rows["participant_id"], rows["session"]))
    target = pd.Categorical(rows["target"], targets).codes
    return rows[["repeat", "fold", *VALUES]].assign(person=person, target=target)[person >= 0]


def _spell_targets(rows: pd.DataFrame, origin: str) -> pd.Series:
    """Give each target one of its spellings, and refuse a row that has none."""
    positions, distinct = pd.factorize(rows["target"])
    names = [str(name) for name in distinct]
    is_blank = np.array([*(fold(name) in ("", "n/a") for name in names), True])[
        positions
    ]  # missing has the position -1
    if is_blank.any():
        row = rows[is_blank].iloc[0]
        where = f", on line {row['line']}" if "line" in rows else ""
        raise InputError(
            f"{origin} names no target for {str(row['participant_id'])!r}{where}. Name it, or remove that row if it "
            "holds totals or a note."
        )
    spellings: dict[str, str] = {}
    for name in sorted(names, reverse=True):
        spellings.setdefault(fold(name), name)
    return pd.Series(np.array([spellings[fold(name)] for name in names], object)[positions], dtype=str)


def _number_labels(labels: pd.Series) -> np.ndarray:
    """Count some labels from 1, in their natural order."""
    positions, distinct = pd.factorize(labels, use_na_sentinel=False)
    texts = [str(label) for label in distinct]
    ordered = sorted(set(texts), key=lambda text: (len(text), text))
    return (pd.Index(ordered).get_indexer(texts) + 1).astype(np.int32)[positions]


def _check_no_duplicates(rows: pd.DataFrame, keys: list[str], origin: str) -> None:
    repeated = rows[rows.duplicated(keys)]
    if repeated.empty:
        return
    first = repeated.iloc[0]
    where = f", on line {first['line']}" if "line" in repeated else ""
    raise InputError(
        f"{origin} has duplicate predictions for {str(first['participant_id'])!r}{where}. Keep one, or tell them apart "
        "with a target, repeat or fold column."
    )


def _choose_targets(wanted: Sequence[str], present: list[str], origin: str) -> list[str]:
    for name in wanted:
        if not has_column(name, present):
            raise UsageError(f"{origin} has no target {name!r}. {suggest(name, present)}")
    return [find_column(name, present) for name in wanted] or present
