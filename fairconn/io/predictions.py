"""Tables of predictions: somebody else's, as they saved it; and our own, read back for an audit."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from fairconn.errors import InputError, suggest
from fairconn.io.files import safe_cell
from fairconn.io.phenotypes import values
from fairconn.io.phenotypes.table import read_tables
from fairconn.models.prediction.ready_made import VALUES, tidy_predictions
from fairconn.models.spelling import category, codes_for
from fairconn.settings.group import Phenotypes


def read_ready_made(path: Path, settings: Phenotypes, targets: Sequence[str]) -> pd.DataFrame:
    """Read another model's predictions, as `tidy_predictions` gives them. With no `targets`, all are read."""
    table = read_tables(path, settings.id_column, settings.encoding)[0]
    columns: dict[str, Sequence[object]] = {"participant_id": table.ids, "session": table.sessions, "line": table.lines}
    for name in ("target", "repeat", "fold", *VALUES):
        position = table.position(name)
        if position is None and name in VALUES:
            raise InputError(
                f"{path} has no column {name!r}. {suggest(name, table.header)} It needs observed and predicted."
            )
        if position is None:
            continue
        texts = table.cells(position)
        if name not in VALUES:
            columns[name] = texts
            continue
        codes = codes_for(name, settings.missing_codes)
        if codes:
            texts = ["" if category(text) in codes else text for text in texts]
        columns[name] = values.parse_numbers(texts, table.lines, name, table, settings.decimal)
    return tidy_predictions(pd.DataFrame(columns), targets, settings, str(path))


def read_own_predictions(path: Path, ids: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """Read our ``predictions.tsv``, with each `person` and `target` as a position. `ids` has the table's ID columns."""
    text_columns = [*ids.columns, "target"]
    types = dict.fromkeys(text_columns, pa.dictionary(pa.int32(), pa.string()))
    types |= {"repeat": pa.int32(), "fold": pa.int32(), "observed": pa.float64(), "predicted": pa.float64()}
    rows = csv.read_csv(
        path,
        csv.ReadOptions(use_threads=False, block_size=2**24),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types=types, include_columns=list(types)),
    ).to_pandas(use_threads=False)

    # The ID and the session become one number, as two digits do, in the table and in `ids` alike.
    in_table = np.zeros(len(rows), int)
    in_ids = np.zeros(len(ids), int)
    for name, column in ids.items():
        codes, labels = pd.factorize(column)
        in_table = in_table * len(labels) + _positions(rows[name], labels, path)
        in_ids = in_ids * len(labels) + codes
    person = pd.Index(in_ids).get_indexer(in_table)
    return rows.drop(columns=text_columns).assign(person=person, target=_positions(rows["target"], targets, path))


def _positions(column: pd.Series, known: Sequence[str], path: Path) -> np.ndarray:
    """Find each cell of a categorical column among some labels."""
    positions = pd.Index([safe_cell(label) for label in known]).get_indexer(column.cat.categories)
    if (positions < 0).any():
        stranger = column.cat.categories[positions.argmin()]
        raise InputError(f"{path} has the {column.name} {stranger!r}, which the cohort lacks. Give their own cohort.")
    return positions[column.cat.codes]
