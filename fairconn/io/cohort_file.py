"""`cohort.json`: a cohort as it passes between the group level's nodes. docs/embedding.md describes it."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from fairconn.errors import InputError
from fairconn.io.files import read_json, write_text
from fairconn.models.cohort import ID_LEVELS, Cohort, participants_of, sessions_of
from fairconn.models.confounds import is_categorical
from fairconn.settings.group import Variables


def describe_cohort(cohort: Cohort) -> dict[str, Any]:
    """Give all that a cohort holds, as JSON holds it."""
    columns = dict(cohort.everybody.items())
    return {
        "participant_id": [str(label) for label in participants_of(cohort.everybody.index)],
        "session": sessions_of(cohort.everybody.index),
        "quantities": {name: _cells(column) for name, column in columns.items() if not is_categorical(column)},
        "categories": {name: _cells(column) for name, column in columns.items() if is_categorical(column)},
        "roles": cohort.variables.record(),
        "other_confounds": list(cohort.other_confounds),
        "steps": list(cohort.reasons.categories),
        "left_out": _cells(pd.Series(cohort.reasons)),
        "level_labels": cohort.level_labels,
        "quality": {name: _cells(column) for name, column in cohort.quality.items()},
        "notes": list(cohort.notes),
        "unasked": list(cohort.unasked),
    }


def _cells(column: pd.Series) -> list[Any]:
    return column.to_numpy(object, na_value=None).tolist()


def write_cohort(path: Path, cohort: Cohort) -> Path:
    """Save a cohort, with its numbers exact."""
    return write_text(path, json.dumps(describe_cohort(cohort), ensure_ascii=False))


def read_cohort(path: Path) -> Cohort:
    """Read a cohort that `write_cohort` saved."""
    content = read_json(path)
    try:
        index = pd.MultiIndex.from_arrays([content[level] for level in ID_LEVELS], names=ID_LEVELS)
        columns = {name: pd.Series(cells, index, float) for name, cells in content["quantities"].items()}
        columns |= {name: pd.Series(cells, index, object) for name, cells in content["categories"].items()}
        return Cohort(
            everybody=pd.DataFrame(columns, index),
            variables=Variables.from_values(content["roles"]),
            reasons=pd.Categorical(content["left_out"], content["steps"]),
            other_confounds=tuple(content["other_confounds"]),
            level_labels=content["level_labels"],
            quality=pd.DataFrame(content["quality"], dtype=float),
            notes=tuple(content["notes"]),
            unasked=tuple(content["unasked"]),
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a cohort ({error!r}). Give the file that PlanGroup wrote.") from None
