"""Plots as SVG text. A figure takes about a millisecond, so a report costs little beside its results.

Make a `Plot` for each panel, add its marks, and pass the panels to `draw`::

    plot = svg.Plot(svg.span(x), svg.span(y), "age", "score")
    plot.points(x, y)
    document = svg.draw(plot)
"""

from fairconn.reports.svg.axis import Limits, span
from fairconn.reports.svg.colours import (
    BLUE,
    COLOURS,
    DIVERGING,
    GREEN,
    GREY,
    INK,
    LIGHT_GREY,
    ORANGE,
    PALE,
    RED,
    SKY,
)
from fairconn.reports.svg.layout import draw
from fairconn.reports.svg.plot import Plot

__all__ = [
    "BLUE",
    "COLOURS",
    "DIVERGING",
    "GREEN",
    "GREY",
    "INK",
    "LIGHT_GREY",
    "ORANGE",
    "PALE",
    "RED",
    "SKY",
    "Limits",
    "Plot",
    "draw",
    "span",
]
