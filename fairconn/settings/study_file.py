"""The study file: the same settings as the flags, in TOML."""

import tomllib
from pathlib import Path
from typing import Any

from fairconn.errors import UsageError, suggest
from fairconn.settings.levels import DECLARED, LEVELS, names_at


def read_study_file(path: Path, level: str) -> dict[str, Any]:
    """The values for one level: top-level keys, then the level's own table. `[grid]` is passed on."""
    try:
        content = _normalise(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Write `key = value`, text in straight quotes, numbers with a decimal "
            "point, and paths with forward slashes."
        ) from None
    tables = {name: content.pop(name, {}) for name in (*LEVELS, "grid")}
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise UsageError(f"{path}: {name} is a table. Write [{name}] on a line of its own.")
        tables[name] = _normalise(table, path)
    converted = {name: _convert(tables[name], names_at(name), path) for name in LEVELS}
    shared = _convert(content, set(DECLARED), path)
    values = {name: value for name, value in shared.items() if name in names_at(level)} | converted[level]
    return values | ({"grid": tables["grid"]} if tables["grid"] and level == "group" else {})


def _normalise(table: dict[str, Any], path: Path) -> dict[str, Any]:
    normal = {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(normal) < len(table):
        raise UsageError(f"{path} sets one key twice, in two spellings, among {', '.join(table)}. Keep one.")
    return normal


def _convert(table: dict[str, Any], known: set[str], path: Path) -> dict[str, Any]:
    values = {}
    for name, value in table.items():
        if name not in known:
            raise UsageError(f"{path} has no use for the key {name!r} where it stands. {suggest(name, known)}")
        declared = DECLARED[name]
        if declared.kind is Path:
            value = _beside(path, value)
        elif declared.metavar == "NAME_OR_FILE":
            value = _beside(path, value, only_files=True)
        try:
            values[name] = declared.convert(value)
        except UsageError as error:
            raise UsageError(f"{path}: {error.message}") from None
    return values


def _beside(study: Path, value: Any, only_files: bool = False) -> Any:
    """Relative paths start at the study file, so that it works from any folder."""
    if isinstance(value, list):
        return [_beside(study, item, only_files) for item in value]
    path = study.absolute().parent / Path(str(value).strip()).expanduser()
    return value if only_files and not path.is_file() else str(path)
