"""The SVG elements that take some work: text and embedded images. All lengths are in pixels."""

import base64
import io
from collections.abc import Sequence
from html import escape

import numpy as np
from PIL import Image

# Text stands on its baseline, so it is moved down by this much to centre it on a point.
BASELINE_SHIFT = 4

_LONGEST_LABEL = 38
_LETTER_WIDTH = 6.9
_WIDE_LETTER_EXTRA = 1.9

# An image has 64 colours, which keeps its file small: the palette's shades, and then two for special pixels.
_LAST_SHADE = 61
_MISSING = 62
_BLANK = 63
_MISSING_RGB = (190, 190, 190)
_BLANK_RGB = (255, 255, 255)


def text(x: float, y: float, content: str, anchor: str = "middle", turn: int = 0) -> str:
    """Write a text element, or nothing if the content is empty.

    Parameters
    ----------
    x, y : float
        A point on the text's baseline.
    content : str
        Any text. It is escaped.
    anchor : {"start", "middle", "end"}
        The part of the text that lies at the point.
    turn : int
        Degrees of clockwise rotation about the point.
    """
    if not content:
        return ""
    rotation = f' transform="rotate({turn} {x:.1f} {y:.1f})"' if turn else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{rotation}>{escape(content)}</text>'


def text_width(content: str) -> float:
    """Estimate a text's width, allowing for a wider font than the one asked for."""
    n_wide_letters = sum(letter.isupper() or letter in "mw=" for letter in content)
    return _LETTER_WIDTH * len(content) + _WIDE_LETTER_EXTRA * n_wide_letters


def shorten(label: str) -> str:
    """Cut the middle out of a long label, since names tend to differ at their ends."""
    if len(label) <= _LONGEST_LABEL:
        return label
    half = _LONGEST_LABEL // 2
    return f"{label[: half - 1]}…{label[-half:]}"


def raster(
    values: np.ndarray,
    limits: tuple[float, float],
    palette: Sequence[str],
    placement: str,
    blank: np.ndarray | None = None,
) -> str:
    """Write an image element that holds a matrix as a PNG.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        One value for each pixel. NaN is grey.
    limits : (float, float)
        The values that get the first and the last colour.
    palette : sequence of str
        Colours such as ``"#053061"``, which are spread evenly between the limits.
    placement : str
        The element's attributes of position and size.
    blank : bool ndarray of shape (n_rows, n_columns), optional
        The pixels that are white.
    """
    low, high = limits
    shades = np.clip((values - low) * (_LAST_SHADE / ((high - low) or 1)), 0, _LAST_SHADE)
    # The cast cuts the fraction off, so adding a half rounds to the nearest shade.
    colour_numbers = np.where(np.isnan(shades), _MISSING, shades + 0.5).astype(np.uint8)
    if blank is not None:
        colour_numbers[blank] = _BLANK

    picture = Image.fromarray(colour_numbers)
    picture.putpalette(_colour_table(palette).tobytes())
    png = io.BytesIO()
    picture.save(png, "png", compress_level=1)
    return (
        f'<image {placement} preserveAspectRatio="none" style="image-rendering:pixelated" '
        f'href="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"/>'
    )


def _colour_table(palette: Sequence[str]) -> np.ndarray:
    """Give the red, green and blue of each of an image's 64 colours."""
    anchors = np.array([list(bytes.fromhex(colour.removeprefix("#"))) for colour in palette])
    anchor_shades = np.linspace(0, _LAST_SHADE, len(anchors))
    shades = np.arange(_LAST_SHADE + 1)
    ramp = np.column_stack([np.interp(shades, anchor_shades, channel) for channel in anchors.T])
    return np.vstack([ramp, _MISSING_RGB, _BLANK_RGB]).astype(np.uint8)
