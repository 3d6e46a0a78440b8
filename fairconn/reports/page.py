"""A report is a list of sections, each a function that yields blocks. The page is one offline file.

A block is a paragraph, given as a `str`, or one of the classes below. ``templates/page.html`` turns each into HTML.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, Template
lazy import pandas as pd

from fairconn import __version__
from fairconn.errors import InputError, ReportError
from fairconn.io.files import safe_name, write_table, write_text

type Columns = pd.DataFrame | Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Figure:
    """A drawing that is shown in the page, and saved as ``<name>.svg``.

    Attributes
    ----------
    name : str
        Any text that is unique within the page. It is made safe as a file name.
    svg : str
        The SVG document.
    caption : str
        The text under it.
    table : DataFrame or mapping of names to columns, optional
        The numbers behind it, which are saved as ``<name>.tsv``.
    """

    name: str
    svg: str
    caption: str
    table: Columns | None = None


@dataclass(frozen=True)
class Table:
    """A table in the page.

    Attributes
    ----------
    columns : DataFrame or mapping of names to columns
        The values. Numbers are rounded for reading.
    caption : str
        The text under it.
    """

    columns: Columns
    caption: str = ""

    def rows(self) -> list[list[str]]:
        """Give the text of each cell, row by row."""
        columns = []
        for _, values in self.columns.items():
            columns.append([show(value) for value in values])
        return [list(row) for row in zip(*columns, strict=True)]


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    items: Sequence[str]


@dataclass(frozen=True)
class Caution:
    """A paragraph that stands out as a warning."""

    text: str


@dataclass(frozen=True)
class Picker:
    """A drop-down list that shows one option's blocks at a time.

    Attributes
    ----------
    label : str
        What is being chosen, such as ``"Target"``.
    options : mapping
        The blocks of each option, by its name. The first is shown when the page opens.
    """

    label: str
    options: Mapping[str, Sequence[Block]]


Block = str | Figure | Table | Bullets | Caution | Picker


def show(value: Any) -> str:
    """Write a table's value as a reader wants it: yes or no, n/a, or about three digits."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    # pandas's NA is known by its name, so that a participant's report need not import pandas.
    if value is None or type(value).__name__ == "NAType" or math.isnan(value):
        return "n/a"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def write_page[Results](
    path: Path,
    title: str,
    sections: Mapping[str, Callable[[Results], Iterable[Block]]],
    results: Results,
    figures_dir: Path,
    *,
    remove_other_files: bool = False,
) -> None:
    """Write a page, and save its figures.

    Parameters
    ----------
    path : Path
        The HTML file.
    title : str
        The page's heading.
    sections : mapping
        For each heading, a function of `results` that yields the blocks. A section without any is left out.
    results : object
        What the sections are drawn from.
    figures_dir : Path
        The folder for the figures and their tables.
    remove_other_files : bool
        Whether to delete that folder's other files, once the page and its figures are written.

    Raises
    ------
    ReportError
        If any section failed. The page is written first, with the other sections and a warning in that one's place.
    """
    drawn: dict[str, list[Block]] = {}
    failures: dict[str, Exception] = {}
    saved: set[Path] = set()
    for heading, section in sections.items():
        blocks: list[Block] = []
        try:
            for block in section(results):
                blocks.append(block)
        except Exception as error:
            failures[heading] = error
            blocks.append(Caution(f"This section could not be drawn ({type(error).__name__}). The tables are whole."))
        if blocks:
            drawn[heading] = blocks
        for figure in _figures_among(blocks):
            saved.update(_save_figure(figure, figures_dir))

    write_text(path, _template().render(title=title, sections=drawn, version=__version__))
    if remove_other_files:
        _remove_all_but(saved, figures_dir)
    if failures:
        first_cause = next(iter(failures.values()))
        raise ReportError(_describe_failures(path, failures)) from first_cause


def _figures_among(blocks: Iterable[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Figure):
            yield block
        elif isinstance(block, Picker):
            for option in block.options.values():
                yield from _figures_among(option)


def _save_figure(figure: Figure, folder: Path) -> list[Path]:
    name = safe_name(figure.name)
    files = [write_text(folder / f"{name}.svg", figure.svg)]
    if figure.table is not None:
        files.append(write_table(folder / f"{name}.tsv", figure.table))
    return files


def _remove_all_but(kept: set[Path], folder: Path) -> None:
    if not folder.is_dir():
        return
    for path in list(folder.iterdir()):
        if path not in kept and not path.is_dir():
            path.unlink(missing_ok=True)


def _describe_failures(page: Path, failures: Mapping[str, Exception]) -> str:
    """Name the page, and each section that failed with its cause, on one line."""
    causes = []
    for heading, error in failures.items():
        reason = error.message if isinstance(error, InputError) else str(error)
        one_line = " ".join(reason.split())
        causes.append(f"{heading!r} ({type(error).__name__}: {one_line})")
    noun = "section" if len(causes) == 1 else "sections"
    return (
        f"In {page}, the {noun} {', '.join(causes)} could not be drawn. The results are kept, and the rest of the "
        "page is written. Once the cause is mended, draw it again with `--reports-only`."
    )


@cache
def _template() -> Template:
    environment = Environment(loader=PackageLoader("fairconn.reports"), autoescape=True, trim_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")
