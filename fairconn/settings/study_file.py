"""The study file: the same settings as the flags, in TOML."""

import tomllib
from pathlib import Path
from typing import Any

from fairconn.errors import UsageError, suggest
from fairconn.settings.levels import DECLARED, LEVELS, names_at


def read_study_file(path: Path, level: str) -> dict[str, Any]:
    """Read one analysis level's settings from a study file.

    Keys at the top of the file serve each level that has them. Those under ``[participant]`` or ``[group]`` serve
    that level alone, and win. The other level's keys are checked too, so that a mistake shows before any work.

    Parameters
    ----------
    path : Path
        The TOML file. Relative paths in it start at its folder, so that it works from anywhere.
    level : {"participant", "group"}
        The level to read.

    Returns
    -------
    dict
        The converted values by setting name. At the group level, a ``[grid]`` is passed on under ``"grid"``.
    """
    top_keys = _normalise_keys(_read_toml(path), path)
    level_tables = {name: _pop_table(top_keys, name, path) for name in LEVELS}
    grid = _pop_table(top_keys, "grid", path)

    by_level = {name: _convert(table, names_at(name), path) for name, table in level_tables.items()}
    shared = _convert(top_keys, set(DECLARED), path)

    used_names = names_at(level)
    values = {name: value for name, value in shared.items() if name in used_names}
    values.update(by_level[level])
    if grid and level == "group":
        values["grid"] = grid
    return values


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        # Editors on Windows may start the file with a byte-order mark.
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Write `key = value`, text in straight quotes, numbers with a decimal "
            "point, and paths with forward slashes."
        ) from None


def _pop_table(top_keys: dict[str, Any], name: str, path: Path) -> dict[str, Any]:
    """Take a table such as ``[group]`` out of the file's top level. One that is absent is empty."""
    table = top_keys.pop(name, {})
    if not isinstance(table, dict):
        raise UsageError(f"{path}: {name} is a table. Write [{name}] on a line of its own.")
    return _normalise_keys(table, path)


def _normalise_keys(table: dict[str, Any], path: Path) -> dict[str, Any]:
    """Spell the keys as the settings' names: in lower case, with underscores."""
    normalised = {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(normalised) < len(table):
        raise UsageError(f"{path} sets one key twice, in two spellings, among {', '.join(table)}. Keep one.")
    return normalised


def _convert(table: dict[str, Any], known_names: set[str], path: Path) -> dict[str, Any]:
    values = {}
    for name, value in table.items():
        if name not in known_names:
            raise UsageError(f"{path} has no use for the key {name!r} where it stands. {suggest(name, known_names)}")
        declared = DECLARED[name]
        if declared.kind is Path:
            value = _resolve_paths(value, path)
        elif declared.metavar == "NAME_OR_FILE":
            value = _resolve_paths(value, path, may_be_name=True)
        try:
            values[name] = declared.convert(value)
        except UsageError as error:
            raise UsageError(f"{path}: {error.message}") from None
    return values


def _resolve_paths(value: Any, study_file: Path, may_be_name: bool = False) -> Any:
    """Start a relative path, or each in a list, at the study file's folder.

    Where the value `may_be_name`, as an atlas may, it counts as a path only if that file exists.
    """
    if isinstance(value, list):
        return [_resolve_paths(item, study_file, may_be_name) for item in value]
    path = study_file.absolute().parent / Path(str(value).strip()).expanduser()
    if may_be_name and not path.is_file():
        return value
    return str(path)
