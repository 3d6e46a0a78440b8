"""Frequency bands. They stand apart from the filters, whose part of SciPy is slow to import."""

from typing import NamedTuple


class Band(NamedTuple):
    """The edges of a frequency band, in Hz."""

    low: float
    high: float


def nyquist_frequency(repetition_time: float) -> float:
    """Give the highest frequency, in Hz, that frames this many seconds apart can show."""
    return 0.5 / repetition_time
