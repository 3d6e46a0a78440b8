"""What BIDS says about phenotype tables: where they are, whose session they are, and what their codes mean."""

from collections.abc import Sequence
from pathlib import Path

from fairconn.io.files import read_json, read_text
from fairconn.io.phenotypes.table import Table, read_tables
from fairconn.io.unreadable import is_listed
from fairconn.models.spelling import category, fold

PARTICIPANTS_TABLE = "participants.tsv"
_PARTICIPANT_ID = "participant_id"
_SESSION_ID = "session_id"


def list_table_files(input_dir: Path) -> list[Path]:
    """List a dataset's participants.tsv, and then the tables under its `phenotype` folder that are not hidden."""
    paths = sorted(input_dir.glob("phenotype/**/[!.]*.tsv"))
    if is_listed(input_dir / PARTICIPANTS_TABLE):
        paths.insert(0, input_dir / PARTICIPANTS_TABLE)
    return paths


def read_described_tables(path: Path, id_column: str | None, encoding: str) -> list[Table]:
    """Read a file's tables as `read_tables` does, with the session of its folder and the levels of its sidecars."""
    tables = read_tables(path, id_column, encoding)
    session = ""
    sidecar_folders = [path.parent]
    if path.parent.name.startswith("ses-"):
        session = path.parent.name
        sidecar_folders.insert(0, path.parent.parent)  # the session inherits this sidecar, and its own wins

    levels: dict[str, dict[str, str]] = {}
    for folder in sidecar_folders:
        sidecar = folder / f"{path.stem}.json"
        if path.suffix == ".tsv" and is_listed(sidecar):
            levels.update(_read_levels(sidecar))

    for table in tables:
        table.session = session
        table.levels = levels
    return tables


def read_sessions_files(input_dir: Path) -> Table | None:
    """Join every participant's ``sub-X_sessions.tsv`` into one table; None if there are none."""
    records = []
    lines = []
    for path in sorted(input_dir.glob("sub-*/sub-*_sessions.tsv")):
        if "\t" not in read_text(path):  # it only lists the sessions
            continue
        table = read_tables(path, _SESSION_ID)[0]
        records += [
            dict(zip(table.header, row, strict=True)) | {_PARTICIPANT_ID: path.parent.name} for row in table.rows
        ]
        lines += table.lines
    if not records:
        return None
    header = list(dict.fromkeys([_PARTICIPANT_ID, *(name for record in records for name in record)]))
    rows: list[Sequence[str]] = [[record.get(name, "") for name in header] for record in records]
    sidecar = input_dir / "sessions.json"
    levels = _read_levels(sidecar) if is_listed(sidecar) else {}
    return Table(str(input_dir / "sub-*/sub-*_sessions.tsv"), header, rows, lines, id_position=0, levels=levels)


def _read_levels(sidecar: Path) -> dict[str, dict[str, str]]:
    """Read the label of each code, for each column that has `Levels`. Entries of any other form are passed over."""
    content = read_json(sidecar)
    if not isinstance(content, dict):
        return {}
    levels = {}
    for column, entry in content.items():
        if not (isinstance(entry, dict) and isinstance(entry.get("Levels"), dict)):
            continue
        labels = {}
        for code, label in entry["Levels"].items():
            if isinstance(label, dict):  # BIDS allows a description with a link to an ontology
                label = label.get("Description", code)
            labels[category(code)] = str(label)
        levels[fold(column)] = labels
    return levels
