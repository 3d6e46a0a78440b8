"""The table that names an atlas's regions: which file it is, and what it says."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

from fairconn.errors import InputError, listed
from fairconn.io.files import read_text, restore_cell
from fairconn.io.unreadable import is_listed

_IMAGE_ENDING = re.compile(r"(\.dlabel)?\.nii(\.gz)?$")
_ENTITY = re.compile(r"(?:^|_)([a-zA-Z]+)-([^_]+)")
# One table serves an atlas on every grid.
_GRID_ENTITIES = ("tpl", "space", "res", "den")
# The columns in which XCP-D's tables give a region's name inside the dlabel, in order of preference.
_CIFTI_COLUMNS = ("cifti_label", "label_7network")


class LabelRow(NamedTuple):
    """One row of an atlas's table: a region's code in the image, and its name."""

    code: int
    name: str


def find_label_table(image: Path) -> Path | None:
    """Find the table of the image's own name, or else the `_dseg.tsv` beside it that a BIDS segmentation inherits.

    That is the most specific table whose entities the image shares. One that contradicts the image is another atlas's.
    """
    stem = _IMAGE_ENDING.sub("", image.name)
    same_name = image.with_name(f"{stem}.tsv")
    if is_listed(same_name):
        return same_name
    if not stem.endswith("dseg"):
        return None

    own = _atlas_entities(stem)
    tables = {table: _atlas_entities(table.name) for table in sorted(image.parent.glob("*_dseg.tsv"))}
    if len(tables) == 1:
        ((table, entities),) = tables.items()
        contradicts = any(own.get(key, label) != label for key, label in entities.items())
        return None if contradicts else table

    # Among several, a table of the template's tissues does not serve an atlas.
    inherited = [
        table
        for table, entities in tables.items()
        if entities.items() <= own.items() and entities.get("atlas") == own.get("atlas")
    ]
    most_entities = max((len(tables[table]) for table in inherited), default=0)
    closest = [table for table in inherited if len(tables[table]) == most_entities]
    if len(closest) > 1:
        raise InputError(
            f"{image} has several tables beside it ({listed(table.name for table in closest)}). Name its own "
            f"{stem}.tsv."
        )
    return closest[0] if closest else None


def _atlas_entities(name: str) -> dict[str, str]:
    return {key: label for key, label in _ENTITY.findall(name) if key not in _GRID_ENTITIES}


def _read_rows(path: Path) -> list[dict[str, str]]:
    """Read a TSV's rows by their headings in lower case. Cells may be quoted, as R writes them."""
    header, *rows = csv.reader(read_text(path).strip().split("\n"), delimiter="\t")
    headings = [heading.strip().lower() for heading in header]
    return [
        {heading: restore_cell(cell.strip()) for heading, cell in zip(headings, row, strict=False)}
        for row in rows
        if any(cell.strip() for cell in row)
    ]


def read_label_table(path: Path) -> list[LabelRow]:
    """Read a TSV with the columns `index`, and `name` or `label`."""
    rows = _read_rows(path)
    try:
        return [LabelRow(int(row["index"]), row["name" if "name" in rows[0] else "label"]) for row in rows]
    except ValueError, KeyError:
        raise InputError(
            f"{path} must be tab-separated, with whole numbers under `index` and text under `name` or `label`; its "
            f"columns are {listed(rows[0])}."
        ) from None


def read_cifti_names(path: Path) -> dict[str, str]:
    """Give each region's `label` in one of XCP-D's tables, by the name that it has in the dlabel.

    Any other table gives nothing, since its indices may be those of a volume.
    """
    rows = _read_rows(path)
    for column in _CIFTI_COLUMNS:
        names = {row[column]: row["label"] for row in rows if column in row and "label" in row}
        if names:
            return names
    return {}
