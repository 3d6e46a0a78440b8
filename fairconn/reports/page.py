"""A report is a list of sections, each a function that yields blocks. The page is one offline file."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, Template

from fairconn import __version__
from fairconn.io.files import safe_name, write_table, write_text

Results = TypeVar("Results")
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Figure:
    """Shown in the page, and saved as `<name>.svg` with `table`, the numbers behind it, as `<name>.tsv`."""

    name: str
    svg: str
    caption: str
    table: Any = None


@dataclass(frozen=True)
class Table:
    """`columns` is a DataFrame or a mapping of names to columns."""

    columns: Any
    caption: str = ""

    def rows(self) -> list[list[str]]:
        cells = ([show(value) for value in values] for _, values in self.columns.items())
        return [list(row) for row in zip(*cells, strict=True)]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Caution:
    text: str


@dataclass(frozen=True)
class Picker:
    """A drop-down list that shows one option's blocks at a time."""

    label: str
    options: Mapping[str, Sequence["Block"]]


Block = str | Figure | Table | Bullets | Caution | Picker


def show(value: Any) -> str:
    """A value as a reader wants it."""
    if isinstance(value, str):
        return value
    if type(value).__name__ == "bool":
        return "yes" if value else "no"
    if value is None or type(value).__name__ == "NAType" or math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def write_page(
    path: Path,
    title: str,
    sections: Mapping[str, Callable[[Results], Iterable[Block]]],
    results: Results,
    figures_dir: Path,
) -> None:
    """Write the page and its figures. A section that fails is reported, and the rest is written regardless."""
    drawn: dict[str, list[Block]] = {}
    for heading, section in sections.items():
        blocks: list[Block] = []
        try:
            blocks.extend(section(results))
        except Exception as error:
            _LOG.warning("The section %r of %s could not be drawn: %r", heading, path, error)
            blocks.append(Caution(f"This section could not be drawn ({type(error).__name__}). The tables are whole."))
        if blocks:
            drawn[heading] = blocks
            _save_figures(blocks, figures_dir)
    write_text(path, _template().render(title=title, sections=drawn, version=__version__))


def _save_figures(blocks: Iterable[Block], folder: Path) -> None:
    for block in blocks:
        if isinstance(block, Picker):
            for option in block.options.values():
                _save_figures(option, folder)
        elif isinstance(block, Figure):
            write_text(folder / f"{safe_name(block.name)}.svg", block.svg)
            if block.table is not None:
                write_table(folder / f"{safe_name(block.name)}.tsv", block.table)


@cache
def _template() -> Template:
    environment = Environment(loader=PackageLoader("fairconn.reports"), autoescape=True, trim_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")
