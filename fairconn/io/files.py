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
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import xxhash
from pyarrow import csv
lazy import pandas as pd
lazy import psutil

from fairconn.errors import InputError
from fairconn.io.unreadable import naming_unreadable

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"[=@]|[+-](?!\d*\.?\d+$)")
_UNFINISHED = re.compile(r"\.\w+\.(?P<host>\w+)\.(?P<process>\d+)\.partial")
# The characters that would end a cell or open a quotation, and what stands in for each.
_STRUCTURAL = str.maketrans({"\t": " ", "\n": " ", "\r": " ", '"': "'"})
# No file takes this long to write, so an older one has lost its writer, on whatever machine.
_LONGEST_WRITE_SECONDS = 3600
_BYTE_ORDER_MARK = "\ufeff"
_UTF8_REMEDY = "Save it with the encoding UTF-8."
_LONGEST_NAME = 160
_DIGEST_LENGTH = 16
_SHORT_DIGEST_LENGTH = 6
_BYTES_PER_READ = 2**16
_ROWS_PER_BATCH = 16384


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path` to write to, which replaces `path` on success.

    A reader thus finds the old file or the whole new one. The folders are made, and an error in writing names `path`.
    """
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
    """Tell this machine from others that share the folder, without giving its name away."""
    return digest(platform.node())[:_SHORT_DIGEST_LENGTH]


def unfinished_name() -> str:
    """Make a new hidden name that says which process, on which machine, is writing under it."""
    return f".{secrets.token_hex(4)}.{_host()}.{os.getpid()}.partial"


def is_abandoned(path: Path) -> bool:
    """Tell whether a path has an `unfinished_name` from a process of this machine that has ended."""
    match = _UNFINISHED.fullmatch(path.name)
    return match is not None and match["host"] == _host() and not _is_running(int(match["process"]))


def sweep_partials(paths: Iterable[Path]) -> None:
    """Delete what killed commands left half written: those of this host that are gone, and any over an hour old."""
    for path in paths:
        with suppress(OSError):  # its writer may have finished in the meantime
            if is_abandoned(path) or time.time() - path.stat().st_mtime > _LONGEST_WRITE_SECONDS:
                path.unlink()


def _is_running(process: int) -> bool:
    try:
        # A dead worker keeps its number until it is reaped, which a container may never do.
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def write_text(path: Path, text: str) -> Path:
    """Save text as UTF-8, and return the path."""
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")
    return path


@contextmanager
def open_text(path: Path, encoding: str = "utf-8", remedy: str = _UTF8_REMEDY) -> Iterator[TextIO]:
    """Open text for reading, with every line ending as a line feed. Bytes that are no such text name the file."""
    try:
        with naming_unreadable(path), path.open(encoding=encoding) as stream:
            if stream.read(1) != _BYTE_ORDER_MARK:  # which Excel writes
                stream.seek(0)
            yield stream
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding.upper()} text ({error}). {remedy}") from None


def read_text(path: Path, encoding: str = "utf-8", remedy: str = _UTF8_REMEDY) -> str:
    """Read the whole of what `open_text` opens."""
    with open_text(path, encoding, remedy) as stream:
        return stream.read()


def write_json(path: Path, content: object) -> Path:
    """Save indented JSON, and return the path."""
    return write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    """Read a JSON file, and name it if it is not valid."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Mend or restore the file.") from None


def safe_cell(text: str) -> str:
    """Make text stay one cell of a TSV, and stay text in a spreadsheet."""
    text = text.translate(_STRUCTURAL)
    if _FORMULA.match(text):
        return "'" + text
    return text


def restore_cell(text: str) -> str:
    """Take off the apostrophe that `safe_cell` put before a formula."""
    if text.startswith("'") and _FORMULA.match(text[1:]):
        return text[1:]
    return text


def safe_name(text: str) -> str:
    """Make a file name of any text. Texts that differ get different names."""
    name = re.sub(r"[^A-Za-z0-9_+]+", "-", text).strip("-")[:_LONGEST_NAME]
    if name and name == text:
        return name
    # Something was lost, so another text could have come to the same name.
    return f"{name or 'x'}-{digest(text)[:_SHORT_DIGEST_LENGTH]}"


def write_table(path: Path, columns: pd.DataFrame | Mapping[str, Any]) -> Path:
    """Write a DataFrame, or a mapping of names to columns, as a BIDS TSV with `n/a` for what is missing."""
    names = [safe_cell(str(name)) for name in columns]
    table = pa.table([_safe_column(values) for _, values in columns.items()], names=names)
    options = csv.WriteOptions(
        delimiter="\t", quoting_style="none", quoting_header="none", null_string="n/a", batch_size=_ROWS_PER_BATCH
    )
    with atomic(path) as partial, partial.open("wb") as stream:
        csv.write_csv(table, stream, options)
    return path


def _safe_column(values: Any) -> pa.Array:
    """Convert a column for Arrow. Each distinct text is made safe once, however many rows hold it."""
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
    """Save named arrays as an .npz archive without pickles, and return the path."""
    with atomic(path) as partial, partial.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **arrays)
    return path


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read every array of an .npz."""
    with naming_unreadable(path), np.load(path) as stored:
        return dict(stored)


def digest(content: object) -> str:
    """Make a short hash of anything that JSON can hold. Anything else within it counts by its `str`."""
    text = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def fingerprint(paths: Iterable[Path]) -> str:
    """Hash the files' paths, sizes and times of modification.

    This suits images, which are too large to read for the purpose. It misses an edit that keeps the size and the time,
    so a small input counts by its `checksum`.
    """
    states = []
    for path in paths:
        status = path.stat()
        states.append((os.fspath(path), status.st_size, status.st_mtime_ns))
    return digest(states)


def checksum(path: Path) -> str:
    """Hash a file's bytes, about as fast as they can be read. Copying or touching the file does not change it."""
    state = xxhash.xxh3_64()
    # hashlib.file_digest clears a new buffer for each file, which costs more than hashing a small one.
    with path.open("rb", buffering=0) as stream:
        while piece := stream.read(_BYTES_PER_READ):
            state.update(piece)
    return state.hexdigest()


def content_digest(paths: Iterable[Path]) -> str:
    """Hash several files' bytes with SHA-256, as the records in an OUTPUT have it. Copying does not change it."""
    return digest([hashlib.sha256(path.read_bytes()).hexdigest() for path in paths])
