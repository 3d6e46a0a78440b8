"""Selecting scans and images by their BIDS entities, from the flags and from a BIDS filter file."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from fairconn.errors import UsageError, suggest
from fairconn.io.files import read_json
from fairconn.settings.common import Selection

# The labels that each entity may have. An empty label means that the entity is absent, and "*" that it is present.
Filters = Mapping[str, Sequence[str]]

# The entity that each key of a filter file selects on. The long keys are PyBIDS's.
_ENTITY_OF_KEY = {
    "task": "task",
    "run": "run",
    "space": "space",
    "cohort": "cohort",
    "res": "res",
    "den": "den",
    "part": "part",
    "acq": "acq",
    "dir": "dir",
    "rec": "rec",
    "ce": "ce",
    "subject": "sub",
    "session": "ses",
    "acquisition": "acq",
    "direction": "dir",
    "reconstruction": "rec",
    "ceagent": "ce",
    "resolution": "res",
    "density": "den",
}
# Filter files written for fMRIPrep have these, and here they select nothing.
_IGNORED_KEYS = ("datatype", "suffix", "extension", "echo", "desc")
# These are numbers, so that run-01 is run 1.
_NUMBERED_ENTITIES = ("run", "res")


def read_filters(selection: Selection, filter_file: Path | None) -> Filters:
    """Gather the labels that each entity may have. Where a flag and the file select on one entity, the flag wins."""
    filters = _read_filter_file(filter_file) if filter_file else {}
    if selection.session_label:
        filters["ses"] = [label.removeprefix("ses-") for label in selection.session_label]
    if selection.task_id:
        filters["task"] = [label.removeprefix("task-") for label in selection.task_id]
    if selection.space:
        filters["space"] = [selection.space]
    return filters


def _read_filter_file(path: Path) -> dict[str, list[str]]:
    content = read_json(path)
    if not (isinstance(content, dict) and isinstance(content.get("bold"), dict)):
        raise UsageError(f'{path} needs a `bold` entry, such as {{"bold": {{"run": [1, 2]}}}}.')

    filters = {}
    for key, labels in content["bold"].items():
        if key in _IGNORED_KEYS:
            continue
        if key not in _ENTITY_OF_KEY:
            raise UsageError(f"{path} filters on the unknown entity {key!r}. {suggest(key, _ENTITY_OF_KEY)}")
        if not isinstance(labels, list):
            labels = [labels]
        filters[_ENTITY_OF_KEY[key]] = ["" if label is None else str(label) for label in labels]
    return filters


def passes(entities: Mapping[str, str], filters: Filters, keys: Sequence[str]) -> bool:
    """Tell whether a scan's or an image's entities pass the filters on `keys`. Other filters are not applied."""
    for key in keys:
        if key not in filters:
            continue
        if "*" in filters[key] and key in entities:
            continue
        allowed = [_without_padding(key, label) for label in filters[key]]
        if _without_padding(key, entities.get(key, "")) not in allowed:
            return False
    return True


def _without_padding(key: str, label: str) -> str:
    if key in _NUMBERED_ENTITIES:
        return re.sub(r"^0+(?=\d)", "", label)
    return label
