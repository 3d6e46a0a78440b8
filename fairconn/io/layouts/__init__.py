"""Finding a participant's scans, without indexing anybody else's."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairconn.errors import DatasetError, UsageError, suggest
from fairconn.io.entities import build_name
from fairconn.io.files import read_json
from fairconn.io.layouts.base import Scan
from fairconn.io.layouts.dcan import DCAN
from fairconn.io.layouts.fmriprep import FMRIPREP
from fairconn.io.layouts.hcp import HCP
from fairconn.settings.common import Selection

LAYOUTS = (FMRIPREP, HCP, DCAN)
_FILTER_KEYS = {
    **{key: key for key in ("task", "run", "space", "cohort", "res", "den", "part", "acq", "dir", "rec", "ce")},
    **{"subject": "sub", "session": "ses", "acquisition": "acq", "direction": "dir", "reconstruction": "rec"},
    **{"ceagent": "ce", "resolution": "res", "density": "den"},
}
# Filter files written for fMRIPrep have these, and here they select nothing.
_IGNORED_FILTER_KEYS = ("datatype", "suffix", "extension", "echo", "desc")
Filters = Mapping[str, Sequence[str]]


def dataset_root(input_dir: Path) -> Path:
    """Up to 20.2, fMRIPrep wrote into a folder of its own name."""
    nested = input_dir / "fmriprep"
    return nested if nested.is_dir() and not any(input_dir.glob("sub-*")) else input_dir


def list_participants(root: Path, selection: Selection) -> list[str]:
    if selection.participant_label:
        return sorted({label.removeprefix("sub-") for label in selection.participant_label})
    found = sorted({participant for layout in LAYOUTS for participant in layout.participants(root)})
    if not found:
        raise DatasetError(
            f"{root} holds neither sub-* folders nor HCP's <id>/MNINonLinear. Give the folder of preprocessed data."
        )
    return found


def find_scans(root: Path, participant: str) -> list[Scan]:
    scans = next((scans for layout in LAYOUTS if (scans := layout.scans(root, participant))), [])
    return sorted(scans, key=lambda scan: build_name(scan.entities, "bold", ""))


def read_filters(selection: Selection, filter_file: Path | None) -> Filters:
    """The labels that each entity may have. An empty label means that the entity is absent."""
    filters: dict[str, Any] = {}
    content = read_json(filter_file) if filter_file else {"bold": {}}
    if not (isinstance(content, dict) and isinstance(content.get("bold"), dict)):
        raise UsageError(f'{filter_file} needs a `bold` entry, such as {{"bold": {{"run": [1, 2]}}}}.')
    for key, labels in content["bold"].items():
        if key in _FILTER_KEYS:
            labels = labels if isinstance(labels, list) else [labels]
            filters[_FILTER_KEYS[key]] = ["" if label is None else str(label) for label in labels]
        elif key not in _IGNORED_FILTER_KEYS:
            raise UsageError(f"{filter_file} filters on the unknown entity {key!r}. {suggest(key, _FILTER_KEYS)}")
    if selection.session_label:
        filters["ses"] = [label.removeprefix("ses-") for label in selection.session_label]
    if selection.task_id:
        filters["task"] = [label.removeprefix("task-") for label in selection.task_id]
    return filters | ({"space": [selection.space]} if selection.space else {})


def passes(entities: Mapping[str, str], filters: Filters, keys: Sequence[str]) -> bool:
    def plain(key: str, label: str) -> str:
        return re.sub(r"^0+(?=\d)", "", label) if key in ("run", "res") else label

    return all(
        plain(key, entities.get(key, "")) in [plain(key, label) for label in filters[key]]
        or ("*" in filters[key] and key in entities)
        for key in keys
        if key in filters
    )
