"""One panel of a figure, and the marks that can be put on it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fairconn.reports.svg.axis import Axis, Limits
from fairconn.reports.svg.colours import BLUE, DIVERGING, GREY
from fairconn.reports.svg.elements import BASELINE_SHIFT, raster, text

# In pixels.
_NUMERIC_HEIGHT = 220
_ROW_HEIGHT = 22
_COLOUR_BAR_GAP = 10
_COLOUR_BAR_WIDTH = 10
_COLOUR_BAR_HEIGHT = 120


class Plot:
    """One panel. Marks are added in the data's units, and values that are not finite are left out.

    The coordinates of a mark are broadcast against each other. A mark with a `label` joins the legend.

    Parameters
    ----------
    x, y : (float, float) or list of str
        A tuple of limits, or a list of names that stand at 0, 1, 2 and so on. Empty names get no tick.
        On the y axis, names run from the top down, and numbers from the bottom up.
    xlabel, ylabel, title : str
        The texts around the panel.
    width, height : float
        The size of the frame, in pixels. By default the height suits the y axis.

    Attributes
    ----------
    marks : list of str
        The SVG elements inside the frame, from back to front.
    legend : dict
        The colour of each label.
    colour_bar : str
        The SVG elements of the colour bar, if the panel holds an image.
    """

    def __init__(
        self,
        x: Limits | list[str],
        y: Limits | list[str],
        xlabel: str = "",
        ylabel: str = "",
        *,
        title: str = "",
        width: float = 560,
        height: float | None = None,
    ) -> None:
        if not height:
            height = _ROW_HEIGHT * max(len(y), 2) if isinstance(y, list) else _NUMERIC_HEIGHT
        self.x = Axis(x, width)
        self.y = Axis(y, height)
        self.xlabel = xlabel
        self.ylabel = ylabel
        self.title = title
        self.marks: list[str] = []
        self.legend: dict[str, str] = {}
        self.colour_bar = ""

    def line(self, x: ArrayLike, y: ArrayLike, colour: str = BLUE, label: str = "") -> None:
        """Join the points in their order."""
        corners = _finite_rows(self.from_left(x), self.from_top(y))
        if corners:
            steps = "L".join(f"{left} {top}" for left, top in corners)
            self._add_path("M" + steps, colour, label, 'stroke-width="1.3"')

    def points(self, x: ArrayLike, y: ArrayLike, colour: str = BLUE, label: str = "", size: float = 8) -> None:
        """Add dots that are `size` pixels across."""
        centres = _finite_rows(self.from_left(x), self.from_top(y))
        # A dot is a line of no length with round ends, so that one element holds them all.
        steps = "".join(f"M{left} {top}h0" for left, top in centres)
        self._add_path(steps, colour, label, f'stroke-width="{size}" stroke-linecap="round"')

    def segments(
        self,
        x0: ArrayLike,
        y0: ArrayLike,
        x1: ArrayLike,
        y1: ArrayLike,
        colour: str = BLUE,
        label: str = "",
        width: float = 2,
    ) -> None:
        """Add a line from each (x0, y0) to its (x1, y1): intervals, or bars when `width`, in pixels, is large."""
        self._add_path(self._segment_steps(x0, y0, x1, y1), colour, label, f'stroke-width="{width:.1f}"')

    def rule(self, *, x: float | None = None, y: float | None = None) -> None:
        """Add a dashed line across the panel, at a value of either `x` or `y`."""
        if x is not None:
            steps = self._segment_steps(x, self.y.low, x, self.y.high)
        elif y is not None:
            steps = self._segment_steps(self.x.low, y, self.x.high, y)
        else:
            raise TypeError("A rule needs x or y.")
        if steps:
            self._add_path(steps, GREY, "", 'stroke-dasharray="4 3"')

    def note(self, x: float, y: float, content: str) -> None:
        """Write a text, centred on a point."""
        for left, top in _finite_rows(self.from_left(x), self.from_top(y)):
            self.marks.append(text(left, top + BASELINE_SHIFT, content))

    def image(
        self,
        values: np.ndarray,
        limits: Limits,
        palette: Sequence[str] = DIVERGING,
        label: str = "",
        blank: np.ndarray | None = None,
    ) -> None:
        """Fill the panel with a matrix, and put a colour bar beside it.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The first row goes on top. NaN is grey.
        limits : (float, float)
            The values that get the first and the last colour.
        palette : sequence of str
            The colours, from the lowest value to the highest.
        label : str
            The name of the values, for the colour bar.
        blank : bool ndarray of shape (n_rows, n_columns), optional
            The pixels that are white.
        """
        placement = f'width="{self.x.length}" height="{self.y.length}"'
        self.marks.append(raster(values, limits, palette, placement, blank))
        self.colour_bar = self._colour_bar(limits, palette, label)

    def from_left(self, x: ArrayLike) -> np.ndarray:
        """Give each value's distance from the frame's left side, in pixels."""
        return self.x.place(x)

    def from_top(self, y: ArrayLike) -> np.ndarray:
        """Give each value's distance from the frame's top, in pixels."""
        if self.y.named:
            return self.y.place(y)
        return self.y.length - self.y.place(y)

    def _segment_steps(self, x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike) -> str:
        ends = _finite_rows(self.from_left(x0), self.from_top(y0), self.from_left(x1), self.from_top(y1))
        return "".join(f"M{left0} {top0}L{left1} {top1}" for left0, top0, left1, top1 in ends)

    def _add_path(self, steps: str, colour: str, label: str, style: str) -> None:
        self.marks.append(f'<path d="{steps}" fill="none" stroke="{colour}" {style}/>')
        if label and steps:
            self.legend[label] = colour

    def _colour_bar(self, limits: Limits, palette: Sequence[str], label: str) -> str:
        low, high = limits
        left = self.x.length + _COLOUR_BAR_GAP
        height = min(self.y.length, _COLOUR_BAR_HEIGHT)
        high_to_low = np.linspace(1, 0, 64)[:, None]
        bar = raster(high_to_low, (0, 1), palette, f'x="{left}" width="{_COLOUR_BAR_WIDTH}" height="{height}"')
        text_left = left + _COLOUR_BAR_WIDTH + 4
        return (
            bar
            + text(text_left, 9, f"{high:.2g}", "start")
            + text(text_left, height / 2 + BASELINE_SHIFT, label, "start")
            + text(text_left, height, f"{low:.2g}", "start")
        )


def _finite_rows(*columns: np.ndarray) -> list[list[float]]:
    """Put pixel coordinates side by side, to a tenth of a pixel, and drop the rows that cannot be drawn."""
    rows = np.column_stack(np.broadcast_arrays(*columns))
    return rows[np.isfinite(rows).all(axis=1)].round(1).tolist()
