"""Writing files whole or not at all, and telling when a file has changed."""

import hashlib
import json
import os
import platform
import re
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from pyarrow import csv

from fairconn.errors import InputError

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"[=@]|[+-](?!\d*\.?\d+$)")
_UNFINISHED = re.compile(r"\.\w+\.(?P<host>\w+)\.(?P<process>\d+)\.partial")
_STRUCTURAL = str.maketrans({"\t": " ", "\n": " ", "\r": " ", '"': "'"})


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, which replaces `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(unfinished_name())
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename is not None and Path(error.filename) != partial:
            raise  # it is about some other file, such as an input
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


@cache
def _host() -> str:
    return digest(platform.node())[:6]


def unfinished_name() -> str:
    """Make a new hidden name that says which process, on which machine, is writing under it."""
    return f".{secrets.token_hex(4)}.{_host()}.{os.getpid()}.partial"


def is_abandoned(path: Path) -> bool:
    """Whether a path has an `unfinished_name` from a process of this machine that has ended."""
    match = _UNFINISHED.fullmatch(path.name)
    return match is not None and match["host"] == _host() and not _is_running(int(match["process"]))


def sweep_partials(paths: Iterable[Path]) -> None:
    """Delete what killed commands left half written: those of this host that are gone, and any over an hour old."""
    for path in paths:
        with suppress(OSError):
            if is_abandoned(path) or time.time() - path.stat().st_mtime > 3600:
                path.unlink()


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    # A dead worker keeps its number until it is reaped, which a container may never do.
    status = Path(f"/proc/{process}/status")
    return not (status.exists() and b"State:\tZ" in status.read_bytes())


def write_text(path: Path, text: str) -> Path:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")
    return path


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}). Save it with the encoding UTF-8.") from None


def write_json(path: Path, content: Any) -> Path:
    return write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Mend or restore the file.") from None


def safe_cell(text: str) -> str:
    """Text that stays one cell of a TSV, and stays text in a spreadsheet."""
    text = text.translate(_STRUCTURAL)
    return "'" + text if _FORMULA.match(text) else text


def restore_cell(text: str) -> str:
    """Take off the apostrophe that `safe_cell` put before a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def safe_name(text: str) -> str:
    """A file name for any text. Texts that differ get different names."""
    name = re.sub(r"[^A-Za-z0-9_+]+", "-", text).strip("-")[:160]
    return name if name == text and name else f"{name or 'x'}-{digest(text)[:6]}"


def write_table(path: Path, columns: Any) -> Path:
    """Write a DataFrame, or a mapping of names to columns, as a BIDS TSV with `n/a` for what is missing."""
    names = [safe_cell(str(name)) for name in columns]
    table = pa.table([_safe_column(values) for _, values in columns.items()], names=names)
    options = csv.WriteOptions(
        delimiter="\t", quoting_style="none", quoting_header="none", null_string="n/a", batch_size=16384
    )
    with atomic(path) as partial, partial.open("wb") as stream:
        csv.write_csv(table, stream, options)
    return path


def _safe_column(values: Any) -> pa.Array:
    column = pa.array(values, from_pandas=True)
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = column.dictionary_encode()
    if pa.types.is_dictionary(column.type):
        texts = [safe_cell(str(text)) for text in column.dictionary.to_pylist()]
        column = pa.DictionaryArray.from_arrays(column.indices, pa.array(texts, pa.string()))
    return column


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> Path:
    with atomic(path) as partial, partial.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **arrays)
    return path


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read every array of an .npz."""
    with np.load(path) as stored:
        return dict(stored)


def digest(content: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]


def fingerprint(paths: Iterable[Path]) -> str:
    """A hash that changes when any of the files is replaced or edited."""
    stats = ((path, path.stat()) for path in paths)
    return digest([(os.fspath(path), stat.st_size, stat.st_mtime_ns) for path, stat in stats])


def checksum(path: Path) -> str:
    """Hash a file's bytes, about as fast as they can be read. Copying or touching the file does not change it."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_64).hexdigest()  # type: ignore[arg-type]


def content_digest(paths: Iterable[Path]) -> str:
    """A hash of the files' bytes, which survives copying them."""
    return digest([hashlib.sha256(path.read_bytes()).hexdigest() for path in paths])
