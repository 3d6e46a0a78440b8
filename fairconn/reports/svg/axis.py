"""A plot's axes: their limits, their ticks, and the way from data to pixels."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fairconn.reports.svg.elements import shorten, text_width

Limits = tuple[float, float]

_MARGIN_SHARE = 0.05
_MOST_TICKS = 8
_PIXELS_PER_TICK = 32


def span(*values: ArrayLike) -> Limits:
    """Find limits that hold all the finite values, with a margin."""
    pooled = np.concatenate([np.ravel(np.asarray(array, dtype=float)) for array in values])
    finite = pooled[np.isfinite(pooled)]
    if finite.size == 0:
        finite = np.array([0.0, 1.0])
    low = float(finite.min())
    high = float(finite.max())
    # An axis needs a length even where all values are equal, or all are 0.
    margin = _MARGIN_SHARE * (high - low) or _MARGIN_SHARE * abs(high) or 1.0
    return low - margin, high + margin


class Tick(NamedTuple):
    """A label on an axis, at a value in the data's units."""

    value: float
    label: str


class Axis:
    """A numeric axis, or one with a name at each of 0, 1, 2 and so on.

    Parameters
    ----------
    domain : (float, float) or list of str
        A tuple of limits, or a list of names. Empty names get no tick.
    length : float
        In pixels.

    Attributes
    ----------
    named : bool
        Whether the axis has names.
    low, high : float
        Its ends, in the data's units.
    ticks : list of Tick
        Its labels.
    label_width : float
        The width of its longest label, in pixels.
    """

    def __init__(self, domain: Limits | list[str], length: float) -> None:
        self.length = length
        self.named = isinstance(domain, list)
        if isinstance(domain, list):
            self.low = -0.5
            self.high = max(len(domain), 1) - 0.5
            self.ticks = [Tick(position, shorten(name)) for position, name in enumerate(domain) if name]
        else:
            self.low, self.high = domain
            most_ticks = min(_MOST_TICKS, length / _PIXELS_PER_TICK)
            self.ticks = [Tick(value, f"{value:g}") for value in _round_numbers(self.low, self.high, most_ticks)]
        self.label_width = max((text_width(tick.label) for tick in self.ticks), default=0)

    def place(self, values: ArrayLike) -> np.ndarray:
        """Give each value's distance from the axis's low end, in pixels."""
        return (np.atleast_1d(np.asarray(values, float)) - self.low) / (self.high - self.low) * self.length


def _round_numbers(low: float, high: float, most: float) -> list[float]:
    """List about `most` numbers between the limits, in steps of 1, 2 or 5 times a power of ten."""
    smallest_step = (high - low) / max(most, 2)
    power_of_ten = 10.0 ** math.floor(math.log10(smallest_step))
    round_steps = [power_of_ten * factor for factor in (1, 2, 5, 10)]
    step = min(step for step in round_steps if step >= smallest_step)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
