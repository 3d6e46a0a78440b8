"""The rows of a large table, kept as bytes. A cell becomes text only when its column is used."""

from collections.abc import Iterable, Iterator, Sequence
from typing import overload

_SEPARATOR = "\x1f"
_SEPARATOR_BYTE = _SEPARATOR.encode()
# A cell that is a Python text takes about 60 bytes, so this many take 60 MB.
_MOST_LOOSE_CELLS = 10**6


class PackedRow(Sequence[str]):
    """A row that takes no more memory than its line in the file."""

    __slots__ = ("_content", "_n_cells")

    def __init__(self, content: bytes, n_cells: int) -> None:
        self._content = content
        self._n_cells = n_cells

    def __len__(self) -> int:
        """Count the cells."""
        return self._n_cells

    def __iter__(self) -> Iterator[str]:
        """Go through the cells."""
        return iter(self._content.decode().split(_SEPARATOR))

    @overload
    def __getitem__(self, position: int) -> str: ...
    @overload
    def __getitem__(self, position: slice) -> list[str]: ...
    def __getitem__(self, position: int | slice) -> str | list[str]:
        """Give a cell, which splits the row only as far as that, or a list of cells."""
        if isinstance(position, slice) or position < 0:
            return list(self)[position]
        return self._content.split(_SEPARATOR_BYTE, position + 1)[position].decode()


def collect_rows(rows: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """List some rows, and pack those that come after the first million cells."""
    collected: list[Sequence[str]] = []
    n_cells = 0
    for row in rows:
        n_cells += len(row)
        collected.append(row if n_cells <= _MOST_LOOSE_CELLS else _pack(row))
    return collected


def _pack(row: Sequence[str]) -> Sequence[str]:
    content = _SEPARATOR.join(row).encode()
    if content.count(_SEPARATOR_BYTE) != len(row) - 1:  # the row is empty, or a cell holds the separator
        return row
    return PackedRow(content, len(row))
