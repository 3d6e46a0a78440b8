"""What surrounds a plot's marks, and how panels are laid out in a figure. All lengths are in pixels."""

from dataclasses import dataclass

from fairconn.reports.svg.colours import GREY, INK
from fairconn.reports.svg.elements import BASELINE_SHIFT, shorten, text, text_width
from fairconn.reports.svg.plot import Plot

_LINE_HEIGHT = 18
_TICK_LENGTH = 4
_TICK_LABEL_DROP = 16
_GAP_BETWEEN_LABELS = 6
_SLANT_DEGREES = -45
_SLANTED_HEIGHT_SHARE = 0.72  # about the sine of that angle
_BOLD_WIDTH_FACTOR = 1.1
_COLOUR_BAR_MARGIN = 100


@dataclass(frozen=True)
class _Panel:
    """A plot's markup, with the origin at its frame's top left corner, and the margins that the frame needs."""

    markup: str
    width: float
    height: float
    left: float
    top: float
    right: float
    bottom: float


def draw(*plots: Plot, columns: int = 1) -> str:
    """Write an SVG document of the plots on a grid, with their frames aligned.

    Parameters
    ----------
    *plots : Plot
        The panels, row by row.
    columns : int
        The panels in a row.
    """
    panels = [_lay_out(plot) for plot in plots]
    n_columns = min(columns, len(panels))
    left_margins = [max(panel.left for panel in panels[column::columns]) for column in range(n_columns)]

    groups = []
    width = 0.0
    y = 0.0
    for start in range(0, len(panels), columns):
        row = panels[start : start + columns]
        x = 0.0
        y += max(panel.top for panel in row)
        for panel, left_margin in zip(row, left_margins, strict=False):
            groups.append(f'<g transform="translate({x + left_margin:.0f} {y:.0f})">{panel.markup}</g>')
            x += left_margin + panel.width + panel.right
        width = max(width, x)
        y += max(panel.height + panel.bottom for panel in row)

    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{y:.0f}" '
        f'viewBox="0 0 {width:.0f} {y:.0f}" role="img" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="12" fill="{INK}"><rect width="100%" height="100%" fill="#fff"/>{"".join(groups)}</svg>'
    )


def _lay_out(plot: Plot) -> _Panel:
    """Put the frame, ticks, labels, legend and title around a plot's marks."""
    width = plot.x.length
    height = plot.y.length

    # Names that would touch each other are slanted, and then reach as far to the left as they do down.
    slanted = plot.x.named and (plot.x.label_width + _GAP_BETWEEN_LABELS) * len(plot.x.ticks) > width
    left = plot.y.label_width + 12
    if plot.ylabel:
        left = plot.y.label_width + (12 + _LINE_HEIGHT)
    if slanted:
        tick_depth = _TICK_LABEL_DROP + _SLANTED_HEIGHT_SHARE * plot.x.label_width
        left = max(left, tick_depth)
    else:
        tick_depth = _TICK_LABEL_DROP + 4
    bottom = tick_depth + (24 if plot.xlabel else 4)

    top = 10
    if plot.legend:
        top += _LINE_HEIGHT
    if plot.title:
        top += _LINE_HEIGHT

    legend, legend_width = _legend(plot)
    title_width = _BOLD_WIDTH_FACTOR * text_width(plot.title)
    least_right = _COLOUR_BAR_MARGIN if plot.colour_bar else 18
    right = max(least_right, legend_width - width, title_width - width)

    elements = [
        # The inner document cuts off the marks that reach past the frame.
        f'<svg width="{width}" height="{height}">{"".join(plot.marks)}</svg>',
        plot.colour_bar,
        _frame(plot),
        _x_ticks(plot, slanted),
        _y_ticks(plot),
        text(width / 2, height + tick_depth + 14, plot.xlabel),
        text(14 - left, height / 2, plot.ylabel, turn=-90),
        legend,
        f'<g font-weight="bold">{text(0, 16 - top, plot.title, "start")}</g>',
    ]
    return _Panel("".join(elements), width, height, left, top, right, bottom)


def _frame(plot: Plot) -> str:
    """Draw the frame, except around a picture that has no axes."""
    if not plot.x.ticks and not plot.y.ticks:
        return ""
    return f'<rect width="{plot.x.length}" height="{plot.y.length}" fill="none" stroke="{GREY}"/>'


def _x_ticks(plot: Plot, slanted: bool) -> str:
    bottom = plot.y.length
    positions = plot.from_left([tick.value for tick in plot.x.ticks]).round(1).tolist()
    elements = []
    for x, tick in zip(positions, plot.x.ticks, strict=True):
        elements.append(f'<path d="M{x} {bottom}v{_TICK_LENGTH}" stroke="{GREY}"/>')
        if slanted:
            elements.append(text(x, bottom + _TICK_LABEL_DROP, tick.label, "end", _SLANT_DEGREES))
        else:
            elements.append(text(x, bottom + _TICK_LABEL_DROP, tick.label))
    return "".join(elements)


def _y_ticks(plot: Plot) -> str:
    positions = plot.from_top([tick.value for tick in plot.y.ticks]).round(1).tolist()
    elements = []
    for y, tick in zip(positions, plot.y.ticks, strict=True):
        elements.append(f'<path d="M0 {y}h-{_TICK_LENGTH}" stroke="{GREY}"/>')
        elements.append(text(-_TICK_LENGTH - 3, y + BASELINE_SHIFT, tick.label, "end"))
    return "".join(elements)


def _legend(plot: Plot) -> tuple[str, float]:
    """Write the legend as one line above the frame. Give its markup and its width."""
    elements = []
    x = 0.0
    for label, colour in plot.legend.items():
        shown = shorten(label)
        elements.append(f'<circle cx="{x + 5}" cy="-12" r="5" fill="{colour}"/>')
        elements.append(text(x + 14, -8, shown, "start"))
        x += 28 + text_width(shown)
    return "".join(elements), x
