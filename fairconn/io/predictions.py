"""Tables of predictions: somebody else's, checked; and our own, read back for an audit."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from fairconn.errors import InputError, UsageError, suggest
from fairconn.io.files import safe_cell
from fairconn.io.phenotypes import values
from fairconn.io.phenotypes.table import read_tables
from fairconn.models.spelling import category, fold, participant_key, session_key
from fairconn.settings.group import Phenotypes


def read_outside_predictions(path: Path, settings: Phenotypes, targets: Sequence[str]) -> pd.DataFrame:
    """Rows with participant, session, label, target, repeat, fold, observed and predicted, in one fixed order."""
    table = read_tables(path, settings.id_column)[0]
    columns: dict[str, object] = {"label": table.ids, "target": "target", "repeat": 1, "fold": 1}
    columns |= {
        "participant": _each(participant_key, table.ids),
        "session": _each(session_key, table.sessions),
    }
    for name in ("target", "repeat", "fold", "observed", "predicted"):
        if (position := table.position(name)) is not None:
            columns[name] = table.cells(position)
        elif name not in columns:
            raise InputError(
                f"{path} has no column {name!r}. {suggest(name, table.header)} It needs observed and predicted."
            )
    rows = pd.DataFrame(columns)
    for name in ("observed", "predicted"):
        codes = values.codes_for(name, settings.missing_codes)
        texts = ["" if category(text) in codes else text for text in rows[name]] if codes else list(rows[name])
        rows[name] = values.parse_numbers(texts, table.lines, name, table, settings.decimal)
    for name in ("repeat", "fold"):
        levels = sorted(set(rows[name].astype(str)), key=lambda text: (len(text), text))
        rows[name] = pd.Categorical(rows[name].astype(str), levels).codes.astype(np.int32) + 1
    order = ["target", "repeat", "fold", "participant", "session"]
    for row in np.flatnonzero(rows.duplicated(order))[:1]:
        raise InputError(
            f"{path} has duplicate predictions for {table.ids[row]!r}, on line {table.lines[row]}. Keep one, or tell "
            "them apart with a target, repeat or fold column."
        )
    names = {fold(name): name for name in rows["target"].unique()}
    for name in (name for name in targets if fold(name) not in names):
        raise UsageError(f"{path} has no target {name!r}. {suggest(name, names.values())}")
    rows = rows[rows["target"].isin([names[fold(name)] for name in targets] or list(names.values()))]
    rows = rows.dropna(subset=["observed", "predicted"]).sort_values(order, ignore_index=True)
    for _, own in rows.groupby("target"):
        for name in ("observed", "predicted"):
            values.check_for_codes(own[name].to_numpy(), name, values.codes_for(name, settings.valid_values))
    return rows


def _each(normalise: Callable[[str], str], texts: Sequence[str]) -> list[str]:
    keys = {text: normalise(text) for text in set(texts)}
    return [keys[text] for text in texts]


def read_own_predictions(path: Path, people: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """predictions.tsv, with people and targets as their positions. `people` holds the table's ID columns."""
    texts = dict.fromkeys([*people.columns, "target"], pa.dictionary(pa.int32(), pa.string()))
    types = (
        texts | dict.fromkeys(("repeat", "fold"), pa.int32()) | dict.fromkeys(("observed", "predicted"), pa.float64())
    )
    options = (
        csv.ReadOptions(use_threads=False, block_size=2**24),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types=types),
    )
    rows = csv.read_csv(path, *options).to_pandas(use_threads=False)

    def positions(column: str, known: Sequence[str]) -> np.ndarray:
        return pd.Index(list(map(safe_cell, known))).get_indexer(rows[column].cat.categories)[rows[column].cat.codes]

    found, wanted = np.zeros(len(rows), int), np.zeros(len(people), int)
    for name, column in people.items():
        codes, levels = pd.factorize(column)
        found, wanted = found * len(levels) + positions(name, levels), wanted * len(levels) + codes
    return rows.drop(columns=list(texts)).assign(
        person=pd.Index(wanted).get_indexer(found), target=positions("target", targets)
    )
