"""What OUTPUT was made with, so that results are neither mixed nor reused when they are stale."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairconn.errors import OutputError
from fairconn.io.files import digest, read_json, write_json


def changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """The differences between two records, in words; empty if there are none."""
    names = [name for name in {**old, **new} if digest(old.get(name)) != digest(new.get(name))]
    return "; ".join(f"{name} was {old.get(name)!r} and is now {new.get(name)!r}" for name in names)


def claim(output_dir: Path, records: Mapping[str, Mapping[str, Any]], overwrite: bool) -> list[str]:
    """Note the settings under each name, and return the names that changed. A change needs `overwrite`."""
    paths = {name: output_dir / "logs" / f"{name}.json" for name in records}
    changed = {name: changes(read_json(path), records[name]) for name, path in paths.items() if path.exists()}
    for name in changed:
        if changed[name] and not overwrite:
            raise OutputError(
                f"{output_dir} holds results of other settings ({name}: {changed[name]}). Give another OUTPUT, or "
                "replace them with --overwrite."
            )
    for name, path in paths.items():
        if changed.get(name, True):
            write_json(path, records[name])
    return [name for name in paths if changed.get(name, True)]


def _stamp(path: Path) -> list[int] | None:
    return [(stat := path.stat()).st_size, stat.st_mtime_ns] if path.exists() else None


def write_manifest(folder: Path, key: str, files: Iterable[Path], content: Mapping[str, Any]) -> Path:
    """Written last: it says that this participant's work under `key` is complete."""
    stamps = {os.path.relpath(path, folder): _stamp(path) for path in files}
    for old in read_manifests(folder):
        if set(old["files"]) <= set(stamps):
            (folder / "log" / f"{old['key']}.json").unlink(missing_ok=True)
    return write_json(folder / "log" / f"{key}.json", {"format": 1, "key": key, **content, "files": stamps})


def read_manifests(folder: Path) -> list[dict[str, Any]]:
    """Oldest first."""
    return [read_json(path) for path in sorted(folder.glob("log/[!.]*.json"), key=lambda path: path.stat().st_mtime_ns)]


def finished_manifest(folder: Path, key: str) -> dict[str, Any] | None:
    """The manifest of this very work, if every file is still as it was written."""
    path = folder / "log" / f"{key}.json"
    manifest = read_json(path) if path.exists() else None
    return (
        manifest if manifest and all(_stamp(folder / name) == was for name, was in manifest["files"].items()) else None
    )


def remove_conflicting(folder: Path, claims: Mapping[str, str]) -> None:
    """Delete a participant's results that were made under other settings than those now claimed."""
    for manifest in read_manifests(folder):
        if any(claims.get(name, value) != value for name, value in manifest["claims"].items()):
            names: Sequence[str] = [*manifest["files"], f"log/{manifest['key']}.json"]
            for path in (
                folder / name for name in names if ".." not in Path(name).parts and not Path(name).is_absolute()
            ):
                path.unlink(missing_ok=True)
