"""Plots as SVG text. A figure takes about a millisecond, so a report costs little beside its results."""

import base64
import io
import math
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

# Okabe and Ito's colour-blind-safe set.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
GREY, INK = "#999999", "#222222"
DIVERGING = ("#053061", "#4393c3", "#f7f7f7", "#d6604d", "#67001f")
PALE = ("#67a9cf", "#f7f7f7", "#ef8a62")  # light enough to write on
_LONGEST_LABEL = 38

Limits = tuple[float, float]


def span(*values: ArrayLike) -> Limits:
    """Limits that hold all the finite values, with a margin."""
    pooled = np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in values])
    pooled = pooled[np.isfinite(pooled)]
    low, high = (float(pooled.min()), float(pooled.max())) if pooled.size else (0.0, 1.0)
    margin = 0.05 * (high - low) or 0.05 * abs(high) or 1.0
    return low - margin, high + margin


class _Axis:
    """A tuple of limits, or a list of names at 0, 1, 2 and so on. Empty names get no tick."""

    def __init__(self, domain: Limits | list[str], length: float) -> None:
        self.length = length
        self.named = isinstance(domain, list)
        if isinstance(domain, list):
            self.low, self.high = -0.5, max(len(domain), 1) - 0.5
            self.ticks = [(float(at), _shorten(name)) for at, name in enumerate(domain) if name]
        else:
            self.low, self.high = domain
            self.ticks = [(at, f"{at:g}") for at in _round_numbers(*domain, most=min(8, length / 32))]
        self.label_width = max((_width(label) for _, label in self.ticks), default=0)

    def place(self, values: ArrayLike) -> np.ndarray:
        return (np.atleast_1d(np.asarray(values, float)) - self.low) / (self.high - self.low) * self.length


class Plot:
    """One panel. Marks are added in data coordinates, and values that are not finite are left out."""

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
        height = height or (max(22 * len(y), 44) if isinstance(y, list) else 220)
        self.x, self.y = _Axis(x, width), _Axis(y, height)
        self.xlabel, self.ylabel, self.title = xlabel, ylabel, title
        self.marks: list[str] = []
        self.legend: dict[str, str] = {}
        self.colour_bar = ""

    def _pixels(self, *coordinates: ArrayLike) -> list[list[float]]:
        """Rows of (x, y, x, y, ...) in pixels. Names run from the top down, numbers from the bottom up."""
        placed = [(self.y if i % 2 else self.x).place(values) for i, values in enumerate(coordinates)]
        if not self.y.named:
            placed[1::2] = [self.y.length - values for values in placed[1::2]]
        rows = np.column_stack(np.broadcast_arrays(*placed))
        return rows[np.isfinite(rows).all(axis=1)].round(1).tolist()

    def _path(self, steps: str, colour: str, label: str, style: str) -> None:
        self.marks.append(f'<path d="{steps}" fill="none" stroke="{colour}" {style}/>')
        if label and steps:
            self.legend[label] = colour

    def line(self, x: ArrayLike, y: ArrayLike, colour: str = BLUE, label: str = "") -> None:
        if steps := "L".join(f"{a} {b}" for a, b in self._pixels(x, y)):
            self._path("M" + steps, colour, label, 'stroke-width="1.3"')

    def points(self, x: ArrayLike, y: ArrayLike, colour: str = BLUE, label: str = "", size: float = 8) -> None:
        steps = "".join(f"M{a} {b}h0" for a, b in self._pixels(x, y))
        self._path(steps, colour, label, f'stroke-width="{size}" stroke-linecap="round"')

    def segments(
        self, x0: Any, y0: Any, x1: Any, y1: Any, colour: str = BLUE, label: str = "", width: float = 2
    ) -> None:
        """Intervals, or bars when `width` is large."""
        steps = "".join(f"M{a} {b}L{c} {d}" for a, b, c, d in self._pixels(x0, y0, x1, y1))
        self._path(steps, colour, label, f'stroke-width="{width:.1f}"')

    def rule(self, *, x: float | None = None, y: float | None = None) -> None:
        """A dashed line across the panel."""
        across = (self.x.low, self.x.high) if x is None else (x, x)
        up = (self.y.low, self.y.high) if y is None else (y, y)
        for a, b, c, d in self._pixels(across[0], up[0], across[1], up[1]):
            self._path(f"M{a} {b}L{c} {d}", GREY, "", 'stroke-dasharray="4 3"')

    def note(self, x: float, y: float, text: str) -> None:
        for a, b in self._pixels(x, y):
            self.marks.append(_text(a, b + 4, text))

    def image(
        self,
        values: np.ndarray,
        limits: Limits,
        palette: Sequence[str] = DIVERGING,
        label: str = "",
        blank: np.ndarray | None = None,
    ) -> None:
        """Fill the panel with a matrix, first row on top. NaN is grey, and `blank` pixels are white."""
        size = f'width="{self.x.length}" height="{self.y.length}"'
        self.marks.append(_raster(values, limits, palette, size, blank))
        left, height = self.x.length + 10, min(self.y.length, 120)
        place = f'x="{left}" width="10" height="{height}"'
        self.colour_bar = (
            _raster(np.linspace(1, 0, 64)[:, None], (0, 1), palette, place, None)
            + _text(left + 14, 9, f"{limits[1]:.2g}", "start")
            + _text(left + 14, height / 2 + 4, label, "start")
            + _text(left + 14, height, f"{limits[0]:.2g}", "start")
        )

    def layout(self) -> tuple[str, tuple[float, float, float, float]]:
        """The markup around the panel's top left corner, and its left, top, right and bottom margins."""
        width, height = self.x.length, self.y.length
        slanted = self.x.named and (self.x.label_width + 6) * len(self.x.ticks) > width
        below = 16 + (0.72 * self.x.label_width if slanted else 4)
        left = max(self.y.label_width + (30 if self.ylabel else 12), below if slanted else 0)
        parts = [f'<svg width="{width}" height="{height}">', *self.marks, "</svg>", self.colour_bar]
        if self.x.ticks or self.y.ticks:
            parts.append(f'<rect width="{width}" height="{height}" fill="none" stroke="{GREY}"/>')
        for at, label in self.x.ticks:
            x = self._pixels(at, self.y.low)[0][0]
            parts.append(f'<path d="M{x} {height}v4" stroke="{GREY}"/>')
            parts.append(_text(x, height + 16, label, *(("end", -45) if slanted else ("middle", 0))))
        for at, label in self.y.ticks:
            y = self._pixels(self.x.low, at)[0][1]
            parts.append(f'<path d="M0 {y}h-4" stroke="{GREY}"/>' + _text(-7, y + 4, label, "end"))
        parts.append(_text(width / 2, height + below + 14, self.xlabel))
        parts.append(_text(14 - left, height / 2, self.ylabel, turn=-90))
        top, at = 10 + 18 * bool(self.legend) + 18 * bool(self.title), 0.0
        for label, colour in self.legend.items():
            parts.append(f'<circle cx="{at + 5}" cy="-12" r="5" fill="{colour}"/>')
            parts.append(_text(at + 14, -8, _shorten(label), "start"))
            at += 28 + _width(_shorten(label))
        parts.append(f'<g font-weight="bold">{_text(0, 16 - top, self.title, "start")}</g>')
        right = max(100 if self.colour_bar else 18, at - width, 1.1 * _width(self.title) - width)
        return "".join(parts), (left, top, right, below + (24 if self.xlabel else 4))


def draw(*plots: Plot, columns: int = 1) -> str:
    """An SVG document of the panels on a grid, with their frames aligned."""
    laid = [(plot, *plot.layout()) for plot in plots]
    lefts = [max(margins[0] for *_, margins in laid[column::columns]) for column in range(min(columns, len(laid)))]
    parts, width, y = [], 0.0, 0.0
    for start in range(0, len(laid), columns):
        row, x = laid[start : start + columns], 0.0
        y += max(margins[1] for *_, margins in row)
        for left, (plot, markup, margins) in zip(lefts, row, strict=False):
            parts.append(f'<g transform="translate({x + left:.0f} {y:.0f})">{markup}</g>')
            x += left + plot.x.length + margins[2]
        width = max(width, x)
        y += max(plot.y.length + margins[3] for plot, _, margins in row)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{y:.0f}" '
        f'viewBox="0 0 {width:.0f} {y:.0f}" role="img" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="12" fill="{INK}"><rect width="100%" height="100%" fill="#fff"/>{"".join(parts)}</svg>'
    )


def _text(x: float, y: float, text: str, anchor: str = "middle", turn: int = 0) -> str:
    rotation = f' transform="rotate({turn} {x:.1f} {y:.1f})"' if turn else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{rotation}>{escape(text)}</text>' if text else ""


def _width(text: str) -> float:
    """In pixels, allowing for a wider font than the one asked for."""
    return 6.9 * len(text) + 1.9 * sum(letter.isupper() or letter in "mw=" for letter in text)


def _shorten(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"


def _round_numbers(low: float, high: float, most: float) -> list[float]:
    rough = (high - low) / max(most, 2)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _raster(values: np.ndarray, limits: Limits, palette: Sequence[str], place: str, blank: np.ndarray | None) -> str:
    anchors = np.array([list(bytes.fromhex(colour[1:])) for colour in palette])
    stops = np.linspace(0, 61, len(anchors))
    ramp = np.column_stack([np.interp(np.arange(62), stops, channel) for channel in anchors.T])
    scaled = np.clip((values - limits[0]) * (61 / ((limits[1] - limits[0]) or 1)), 0, 61)
    levels = np.where(np.isnan(scaled), 62, scaled + 0.5).astype(np.uint8)
    if blank is not None:
        levels[blank] = 63
    picture = Image.fromarray(levels)
    picture.putpalette(np.vstack([ramp, [[190] * 3, [255] * 3]]).astype(np.uint8).tobytes())
    buffer = io.BytesIO()
    picture.save(buffer, "png", compress_level=1)
    return (
        f'<image {place} preserveAspectRatio="none" style="image-rendering:pixelated" '
        f'href="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"/>'
    )
